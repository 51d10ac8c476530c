// Selects between two sources by a mask of bytes.
#include "backends/cpu/kernels/copy/kernels.h"
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/simd/byte_lanes.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

// One row of a job, from some pixel on.
struct MaskedRow {
  const std::byte* mask;
  const std::byte* if_set;
  const std::byte* if_clear;
  std::byte* target;
};

MaskedRow skip_pixels(const MaskedCopyJob& job, const MaskedRow& row, Index flags, Index pixels) {
  const Index bytes = pixels * job.pixel_bytes;
  return {row.mask + pixels * flags, row.if_set + (job.if_set.is_broadcast ? 0 : bytes),
          row.if_clear + (job.if_clear.is_broadcast ? 0 : bytes), row.target + bytes};
}

void select_scalar(const MaskedCopyJob& job, MaskedRow row, Index pixels) {
  for (Index pixel = 0; pixel < pixels; ++pixel) {
    for (Index at = 0; at < job.pixel_bytes; ++row.mask) {
      const std::byte* chosen = *row.mask != std::byte{0} ? row.if_set : row.if_clear;
      for (const Index end = at + job.bytes_per_flag; at < end; ++at) row.target[at] = chosen[at];
    }
    row = skip_pixels(job, row, 0, 1);
  }
}

#ifndef FALCONET_PORTABLE

// A batch is as many pixels as a vector has bytes, and so as many vectors as a pixel has bytes. For
// each of those vectors, a shuffle broadcasts the mask's bytes to the lanes that they decide.
class MaskedBatches {
 public:
  explicit MaskedBatches(const MaskedCopyJob& job)
      : vectors_(job.pixel_bytes),
        flags_(byte_lanes * job.pixel_bytes / job.bytes_per_flag),
        set_step_(job.if_set.is_broadcast ? 0 : byte_lanes * vectors_),
        clear_step_(job.if_clear.is_broadcast ? 0 : byte_lanes * vectors_),
        broadcasts_(job.bytes_per_flag > 1) {
    Index flag = 0;
    Index uses = 0;
    for (Index vector = 0; broadcasts_ && vector < vectors_; ++vector) {
      first_flags_[vector] = HWY_MIN(flag, flags_ - block_bytes);
      for (std::uint8_t& lane : tables_[vector]) {
        lane = static_cast<std::uint8_t>(flag - first_flags_[vector]);
        if (++uses < job.bytes_per_flag) continue;
        uses = 0;
        ++flag;
      }
    }
    const Index bytes = byte_lanes * vectors_;
    if (job.if_set.is_broadcast)
      fill_pattern(job.if_set.pixels.data, vectors_, patterns_[0], bytes);
    if (job.if_clear.is_broadcast)
      fill_pattern(job.if_clear.pixels.data, vectors_, patterns_[1], bytes);
  }

  void run(MaskedRow row, Index batches) const {
    if (set_step_ == 0) row.if_set = patterns_[0];
    if (clear_step_ == 0) row.if_clear = patterns_[1];
    if (vectors_ == 1) return run_batches<1, false>(row, batches);
    if (!broadcasts_) return run_batches<0, false>(row, batches);
    if (vectors_ == 2) return run_batches<2, true>(row, batches);
    if (vectors_ == 3) return run_batches<3, true>(row, batches);
    if (vectors_ == 4) return run_batches<4, true>(row, batches);
    run_batches<0, true>(row, batches);
  }

 private:
  // `Vectors` is zero if that is not known when compiling.
  template <Index Vectors, bool Broadcasts>
  HWY_NOINLINE void run_batches(const MaskedRow start, Index batches) const {
    const Index vectors = Vectors > 0 ? Vectors : vectors_;
    const Index steps[] = {flags_, set_step_, clear_step_};
    // The stores might alias the members, which would then be loaded again for each vector.
    FlagShuffle kept[HWY_MAX(Vectors, 1)];
    FALCONET_UNROLL
    for (Index vector = 0; vector < (Broadcasts ? Vectors : 0); ++vector) {
      kept[vector] = shuffle_of(vector);
    }
    auto [mask, if_set, if_clear, target] = start;
    for (Index batch = 0; batch < batches; ++batch) {
      _Pragma("GCC unroll 4") for (Index vector = 0; vector < vectors; ++vector) {
        const Index at = vector * byte_lanes;
        const Bytes flags = !Broadcasts   ? load_from(byte_tag, mask + at)
                            : Vectors > 0 ? kept[vector](mask)
                                          : shuffle_of(vector)(mask);
        store_to(
            hn::IfThenElse(hn::Eq(flags, hn::Zero(byte_tag)), load_from(byte_tag, if_clear + at),
                           load_from(byte_tag, if_set + at)),
            target + at);
      }
      mask += steps[0];
      if_set += steps[1];
      if_clear += steps[2];
      target += vectors * byte_lanes;
    }
  }

  // Gives one vector's flags, from those of its batch.
  struct FlagShuffle {
    HWY_INLINE Bytes operator()(const std::byte* mask) const {
      const auto* flags = reinterpret_cast<const std::uint8_t*>(mask + first_flag);
      return hn::TableLookupBytes(hn::LoadDup128(byte_tag, flags), table);
    }

    Bytes table;
    Index first_flag;
  };

  HWY_INLINE FlagShuffle shuffle_of(Index vector) const {
    return {hn::Load(byte_tag, tables_[vector]), first_flags_[vector]};
  }

  alignas(line_bytes) std::uint8_t tables_[max_masked_pixel][byte_lanes];
  std::byte patterns_[2][max_masked_pixel * byte_lanes];
  Index first_flags_[max_masked_pixel];
  Index vectors_;
  Index flags_;  // In a batch.
  Index set_step_;
  Index clear_step_;
  bool broadcasts_;
};

// How many pixels lead to a vector's boundary in the target, or none if no number does.
Index pixels_before_boundary(const std::byte* target, Index pixel_bytes) {
  for (Index pixels = 0; pixels < byte_lanes; ++pixels) {
    if (bytes_before_line(target + pixels * pixel_bytes) % byte_lanes == 0) return pixels;
  }
  return 0;
}

// Selecting twice does no harm unless the results replace the mask, so the first and the last batch
// overlap the aligned ones between them.
void select_in_batches(const MaskedCopyJob& job, const MaskedBatches& batches,
                       const MaskedRow& row) {
  constexpr Index long_row = 16 * byte_lanes;
  const Index pixels = job.block.columns;
  const Index flags = job.pixel_bytes / job.bytes_per_flag;
  const auto from = [&](Index pixel) { return skip_pixels(job, row, flags, pixel); };
  const bool may_overlap = row.target != row.mask && pixels >= byte_lanes;
  const Index head =
      may_overlap && pixels >= long_row ? pixels_before_boundary(row.target, job.pixel_bytes) : 0;
  if (head > 0) batches.run(row, 1);
  batches.run(from(head), (pixels - head) / byte_lanes);
  const Index left = (pixels - head) % byte_lanes;
  if (left > 0 && may_overlap) return batches.run(from(pixels - byte_lanes), 1);
  select_scalar(job, from(pixels - left), left);
}

#endif

void masked_copy(const MaskedCopyJob& job) {
#ifndef FALCONET_PORTABLE
  const MaskedBatches batches(job);
#endif
  for (Index number = 0; number < job.block.rows; ++number) {
    const auto start = [&](auto matrix) { return matrix.data + number * matrix.stride; };
    const MaskedRow row{start(job.mask), start(job.if_set.pixels), start(job.if_clear.pixels),
                        start(job.target)};
#ifndef FALCONET_PORTABLE
    select_in_batches(job, batches, row);
#else
    select_scalar(job, row, job.block.columns);
#endif
  }
}

}  // namespace

extern constinit const KernelTable masked_copies_kernels = {
    entry<kernel::masked_copy, masked_copy>(),
};

}  // namespace falconet::cpu::FALCONET_ISA
