// The `copy` kernel, which picks a method by the strides: rows, fills, byte shuffles or
// transposition.
#include <utility>

#include "backends/cpu/kernels/copy/methods.h"
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/simd/unaligned.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

void copy(const CopyJob& given);

// A row of this many bytes repays a function call, and aligning its stores.
constexpr Index long_run = 1024;
// A row of this many pixels repays building a pattern or a shuffle table.
constexpr Index many_pixels = 16;

// Calls `body(source, target)` at the start of each row.
template <typename Body>
HWY_INLINE void for_each_row(const CopyJob job, Body body) {
  for (Index layer = 0; layer < job.layers.count; ++layer) {
    const std::byte* source = job.source + layer * job.layers.from;
    std::byte* target = job.target + layer * job.layers.to;
    for (Index row = 0; row < job.rows.count; ++row) {
      body(source + row * job.rows.from, target + row * job.rows.to);
    }
  }
}

// Copies rows of `Piece` bytes or more. The last piece overlaps the one before.
template <Index Piece>
void copy_in_pieces(const CopyJob& job, Index bytes) {
  if constexpr (Piece > 1) {
    if (bytes < Piece) return copy_in_pieces<Piece / 2>(job, bytes);
  }
  const auto copy_piece = [](const std::byte* source, std::byte* target) FALCONET_INLINE {
    if constexpr (Piece == byte_lanes) {
      store_to(load_from(byte_tag, source), target);
    } else {
      std::memcpy(target, source, Piece);
    }
  };
  for_each_row(job, [&](const std::byte* source, std::byte* target) FALCONET_INLINE {
    copy_piece(source, target);
    if constexpr (Piece >= HWY_MAX(byte_lanes, block_bytes)) {
      for (Index at = Piece; at < bytes - Piece; at += Piece) copy_piece(source + at, target + at);
    }
    copy_piece(source + bytes - Piece, target + bytes - Piece);
  });
}

// The target starts a cache line.
HWY_INLINE void copy_line(const std::byte* source, std::byte* target, bool non_temporal) {
  constexpr Index count = line_bytes / byte_lanes;
  Bytes bytes[count];
  FALCONET_UNROLL
  for (Index i = 0; i < count; ++i) bytes[i] = load_from(byte_tag, source + i * byte_lanes);
  FALCONET_UNROLL
  for (Index i = 0; i < count; ++i) {
    auto* place = reinterpret_cast<std::uint8_t*>(target + i * byte_lanes);
    non_temporal ? hn::Stream(bytes[i], byte_tag, place) : hn::Store(bytes[i], byte_tag, place);
  }
}

// Interleaves the two halves of a row, since a core gets more bandwidth from two streams than from
// one.
template <bool NonTemporal>
HWY_NOINLINE void copy_long_run(const std::byte* source, std::byte* target, Index bytes) {
  constexpr Index piece = 2 * line_bytes;
  const Index head = bytes_before_line(target);
  const Index half = (bytes - head) / (2 * piece) * piece;
  copy_bytes(source, target, head);
  for (Index at = head; at < head + half; at += piece) {
    FALCONET_UNROLL
    for (const Index line : {at, at + line_bytes, at + half, at + half + line_bytes}) {
      copy_line(source + line, target + line, NonTemporal);
    }
  }
  const Index done = head + 2 * half;
  copy_bytes(source + done, target + done, bytes - done);
}

// On AMD's Zen 3, glibc's memcpy is ten times slower if the target lies a few bytes further into
// its page than the source.
HWY_INLINE bool suits_memcpy(const std::byte* source, const std::byte* target) {
  if (is_intel()) return true;
  constexpr std::uintptr_t page_bytes = 4096;
  const std::uintptr_t lead =
      (reinterpret_cast<std::uintptr_t>(target) - reinterpret_cast<std::uintptr_t>(source)) %
      page_bytes;
  return lead == 0 || lead >= line_bytes;
}

void copy_runs(const CopyJob& job, Index bytes) {
  if (bytes < long_run) return copy_in_pieces<HWY_MAX(byte_lanes, block_bytes)>(job, bytes);
  for_each_row(job, [&](const std::byte* source, std::byte* target) {
    if constexpr (byte_lanes > 1) {
      if (job.non_temporal) return copy_long_run<true>(source, target, bytes);
      if (!suits_memcpy(source, target)) return copy_long_run<false>(source, target, bytes);
    }
    // On AMD, glibc stops using `rep movsb` for longer copies, and is up to twice as slow.
    constexpr Index piece = 256 << 10;
    for (Index at = 0; at < bytes; at += piece) {
      std::memcpy(target + at, source + at, static_cast<std::size_t>(HWY_MIN(piece, bytes - at)));
    }
  });
}

// Fills `bytes` with a pixel of up to a cache line. The pattern that it repeats is a whole number
// of both pixels and cache lines.
void repeat_pixel(const std::byte* pixel, Index size, std::byte* target, Index bytes,
                  bool non_temporal) {
  if (!non_temporal && std::memcmp(pixel, pixel + 1, static_cast<std::size_t>(size - 1)) == 0) {
    std::memset(target, static_cast<int>(*pixel), static_cast<std::size_t>(bytes));
    return;
  }
  if (bytes < long_run || byte_lanes == 1) return fill_pattern(pixel, size, target, bytes);
  const Index period = (size >> __builtin_ctzll(static_cast<std::uint64_t>(size))) * line_bytes;
  std::byte pattern[(line_bytes + 2) * line_bytes];
  fill_pattern(pixel, size, pattern, period + 2 * line_bytes);
  const Index head = bytes_before_line(target);
  std::memcpy(target, pattern, line_bytes);
  Index at = head;
  Index phase = 0;
  for (; at + line_bytes <= bytes; at += line_bytes) {
    copy_line(pattern + head + phase, target + at, non_temporal);
    phase = phase + line_bytes == period ? 0 : phase + line_bytes;
  }
  std::memcpy(target + at, pattern + head + phase, static_cast<std::size_t>(bytes - at));
}

// Broadcasts one element over each row.
void repeat_elements(const CopyJob& job) {
  const Index bytes = job.columns.count * job.size;
  if (bytes >= long_run) {
    return for_each_row(job, [&](const std::byte* source, std::byte* target) {
      repeat_pixel(source, job.size, target, bytes, job.non_temporal);
    });
  }
  with_element(job.size, [&]<typename T>(T /*tag*/) {
    const hn::CappedTag<T, HWY_MAX(byte_lanes / sizeof(T), 1)> d;
    constexpr Index width = hn::MaxLanes(d) * sizeof(T);
    if (bytes < width) return copy_scalar(job);
    for_each_row(job, [&](const std::byte* source, std::byte* target) FALCONET_INLINE {
      T element;
      std::memcpy(&element, source, sizeof(T));
      for (Index at = 0; at < bytes; at += width) {
        store_to(hn::Set(d, element), target + HWY_MIN(at, bytes - width));
      }
    });
  });
}

// Treats each row's columns as one large element. The rows become the columns.
HWY_INLINE CopyJob as_pixels(const CopyJob& job, Index pixel_bytes) {
  return {job.source, job.target, pixel_bytes, {}, job.layers, job.rows, job.non_temporal};
}

#ifndef FALCONET_PORTABLE

// Fills a block of the target from a window of a few blocks of the source, with a table for each.
struct Shuffle {
  static constexpr Index most_blocks = 4;

  std::uint8_t tables[most_blocks][block_bytes];
  Index blocks;
  Index start;   // Of the window, from the first pixel.
  Index pixels;  // In one window.
  Index windows;
};

// The rows of `job` are pixels that lie side by side in the target.
Shuffle plan_shuffle(const CopyJob& job) {
  const Index step = HWY_MAX(job.rows.from, -job.rows.from);
  const Index reach = (job.columns.count - 1) * job.columns.from;
  const Index pixel_span = HWY_MAX(reach, -reach) + job.size;
  constexpr Index widest = Shuffle::most_blocks * block_bytes;
  Shuffle shuffle{};
  if (step == 0 || pixel_span + step > widest) return shuffle;

  shuffle.pixels = HWY_MIN(block_bytes / job.rows.to, (widest - pixel_span) / step + 1);
  shuffle.blocks = ((shuffle.pixels - 1) * step + pixel_span - 1) / block_bytes + 1;
  const Index window = shuffle.blocks * block_bytes;
  shuffle.start = HWY_MIN(reach, 0) + (job.rows.from > 0 ? 0 : pixel_span - window);
  const Index spare_source = (job.rows.count - 1) * step + pixel_span - window;
  const Index spare_target = job.rows.count * job.rows.to - block_bytes;
  if (spare_source < 0 || spare_target < 0) return shuffle;
  shuffle.windows = HWY_MIN(spare_source / step, spare_target / job.rows.to) / shuffle.pixels + 1;

  constexpr int nothing = 0x80;
  std::memset(shuffle.tables, nothing, sizeof(shuffle.tables));
  Index lane = 0;
  for (Index pixel = 0; pixel < shuffle.pixels; ++pixel) {
    for (Index column = 0; column < job.columns.count; ++column) {
      const Index first = pixel * job.rows.from + column * job.columns.from - shuffle.start;
      for (Index at = first; at < first + job.size; ++at) {
        shuffle.tables[at / block_bytes][lane++] = static_cast<std::uint8_t>(at % block_bytes);
      }
    }
  }
  return shuffle;
}

template <Index Blocks>
void shuffle_windows(const CopyJob job, const Shuffle& shuffle) {
  if constexpr (Blocks > 1) {
    if (shuffle.blocks < Blocks) return shuffle_windows<Blocks - 1>(job, shuffle);
  }
  const hn::Full128<std::uint8_t> d;
  hn::Vec<decltype(d)> tables[Blocks];
  for (Index i = 0; i < Blocks; ++i) tables[i] = hn::LoadU(d, shuffle.tables[i]);
  const CopyAxis windows{shuffle.windows, shuffle.pixels * job.rows.from,
                         shuffle.pixels * job.rows.to};
  for_each_row({job.source + shuffle.start, job.target, job.size, job.layers, windows},
               [&](const std::byte* source, std::byte* target) FALCONET_INLINE {
                 auto bytes = hn::Zero(d);
                 FALCONET_UNROLL
                 for (Index i = 0; i < Blocks; ++i) {
                   const auto block = load_from(d, source + i * block_bytes);
                   bytes = hn::Or(bytes, hn::TableLookupBytesOr0(block, tables[i]));
                 }
                 store_to(bytes, target);
               });
}

// Copies by byte shuffles, which serve mirroring, strides of two or three elements, and channels
// that are reordered, dropped or repeated.
bool shuffle_pixels(CopyJob job) {
  if (job.rows.to != job.columns.count * job.size || job.rows.to > block_bytes ||
      job.rows.count < many_pixels) {
    return false;
  }
  const Shuffle shuffle = plan_shuffle(job);
  if (shuffle.windows == 0) return false;
  shuffle_windows<Shuffle::most_blocks>(job, shuffle);
  const Index done = shuffle.windows * shuffle.pixels;
  job.source += done * job.rows.from;
  job.target += done * job.rows.to;
  job.rows.count -= done;
  copy_scalar(job);
  return true;
}

#else

bool shuffle_pixels(const CopyJob& /*job*/) {
  return false;
}

#endif

// Reverses an axis on both sides, which copies the same elements.
HWY_INLINE void reverse_axis(CopyJob& job, CopyAxis& axis) {
  job.source += (axis.count - 1) * axis.from;
  job.target += (axis.count - 1) * axis.to;
  axis = {axis.count, -axis.from, -axis.to};
}

// Whether the job's columns are contiguous in the target and its rows in the source, after
// reversing either if need be.
bool arrange_as_transposition(CopyJob& job) {
  if (job.columns.to < 0) reverse_axis(job, job.columns);
  if (job.rows.from < 0) reverse_axis(job, job.rows);
  return job.columns.to == job.size && job.rows.from == job.size;
}

// The columns are contiguous on both sides.
void copy_contiguous(const CopyJob& job) {
  const Index bytes = job.columns.count * job.size;
  if (bytes > job.size && bytes <= 8 && (bytes & (bytes - 1)) == 0) {
    return copy(as_pixels(job, bytes));
  }
  if (job.rows.from == 0 && job.rows.to == bytes && bytes <= line_bytes &&
      job.rows.count >= many_pixels) {
    return for_each_row(as_pixels(job, bytes), [&](const std::byte* source, std::byte* target) {
      repeat_pixel(source, bytes, target, job.rows.count * bytes, job.non_temporal);
    });
  }
  CopyJob transposed = as_pixels(job, bytes);
  if (bytes < line_bytes && arrange_as_transposition(transposed) && transpose_pixels(transposed))
    return;
  if (bytes > block_bytes / 2 || !shuffle_pixels(job)) copy_runs(job, bytes);
}

void copy(const CopyJob& given) {
  CopyJob job = given.columns.count == 1 ? as_pixels(given, given.size) : given;
  if (job.columns.to < 0) reverse_axis(job, job.columns);
  if (job.rows.to < 0) reverse_axis(job, job.rows);
  if (job.columns.to != job.size) return copy_scalar(job);
  if (job.columns.from == job.size) return copy_contiguous(job);
  if (job.columns.from == 0) {
    if (!shuffle_pixels(job)) repeat_elements(job);
    return;
  }
  CopyJob transposed = job;
  if (arrange_as_transposition(transposed) && transpose(transposed)) return;
  if (shuffle_pixels(job)) return;
  // Tries the shuffles again, with each element as a pixel of its own.
  const CopyJob first_layer{job.source, job.target,  job.size,
                            job.rows,   job.columns, {1, 0, job.size}};
  for (Index layer = 0; layer < job.layers.count; ++layer) {
    CopyJob part = first_layer;
    part.source += layer * job.layers.from;
    part.target += layer * job.layers.to;
    if (!shuffle_pixels(part)) return copy_scalar(job);
  }
}

}  // namespace

void copy_scalar(CopyJob job) {
  if (job.size > 8 || (job.size & (job.size - 1)) != 0) {
    for (Index layer = 0; layer < job.layers.count; ++layer) {
      copy_runs({job.source + layer * job.layers.from, job.target + layer * job.layers.to, 1,
                 job.rows, job.columns},
                job.size);
    }
    return;
  }
  constexpr Index short_loop = 8;
  if (job.columns.count < short_loop && job.rows.count > job.columns.count) {
    std::swap(job.rows, job.columns);
  }
  const CopyAxis columns = job.columns;
  with_element(job.size, [&]<typename T>(T /*tag*/) {
    for_each_row(job, [&](const std::byte* source, std::byte* target) FALCONET_INLINE {
      _Pragma("GCC unroll 4") for (Index i = 0; i < columns.count; ++i) {
        std::memcpy(target + i * columns.to, source + i * columns.from, sizeof(T));
      }
    });
  });
}

extern constinit const KernelTable copies_kernels = {
    entry<kernel::copy, copy>(),
};

}  // namespace falconet::cpu::FALCONET_ISA
