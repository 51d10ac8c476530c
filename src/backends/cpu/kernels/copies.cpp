// Copying and transposing blocks of 32-bit elements.
#include "backends/cpu/kernels/vector_math.h"
#include "backends/cpu/kernels/vectors.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

// Through memcpy, since weights in a file are unaligned and the elements need not be floats.
void transpose_elements(const BlockJob job) {
  for (Index column = 0; column < job.block.columns; ++column) {
    for (Index row = 0; row < job.block.rows; ++row) {
      std::memcpy(job.output.data + column * job.output.stride + row,
                  job.input.data + row * job.input.stride + column, sizeof(float));
    }
  }
}

#if HWY_TARGET != HWY_SCALAR

constexpr Index side = 4;

HWY_INLINE void transpose_square(const float* source, Index source_stride, float* target,
                                 Index target_stride) {
  const hn::FixedTag<float, side> quad;
  const auto row = [&](Index number) { return hn::LoadU(quad, source + number * source_stride); };
  const auto even_left = hn::InterleaveLower(quad, row(0), row(2));
  const auto odd_left = hn::InterleaveLower(quad, row(1), row(3));
  const auto even_right = hn::InterleaveUpper(quad, row(0), row(2));
  const auto odd_right = hn::InterleaveUpper(quad, row(1), row(3));
  hn::StoreU(hn::InterleaveLower(quad, even_left, odd_left), quad, target);
  hn::StoreU(hn::InterleaveUpper(quad, even_left, odd_left), quad, target + target_stride);
  hn::StoreU(hn::InterleaveLower(quad, even_right, odd_right), quad, target + 2 * target_stride);
  hn::StoreU(hn::InterleaveUpper(quad, even_right, odd_right), quad, target + 3 * target_stride);
}

// Sixteen rows at a time fill whole cache lines of the output. The last squares overlap.
void transpose_squares(const BlockJob job) {
  constexpr Index band = 16;
  const Index last_row = job.block.rows - side;
  const Index last_column = job.block.columns - side;
  for (Index top = 0; top < job.block.rows; top += band) {
    const Index bottom = HWY_MIN(top + band, job.block.rows);
    for (Index left = 0; left < job.block.columns; left += side) {
      const Index column = HWY_MIN(left, last_column);
      for (Index next = top; next < bottom; next += side) {
        const Index row = HWY_MIN(next, last_row);
        transpose_square(job.input.data + row * job.input.stride + column, job.input.stride,
                         job.output.data + column * job.output.stride + row, job.output.stride);
      }
    }
  }
}

// Two or three planes into pixels: colour images and channel shuffles.
template <int Planes>
void interleave(const BlockJob job) {
  for (Index next = 0; next < job.block.columns; next += lanes) {
    const Index column = overlapping_vector<L>(next, job.block.columns);
    const auto plane = [&](Index row) {
      return L::load(job.input.data + row * job.input.stride + column);
    };
    float* pixels = job.output.data + column * Planes;
    if constexpr (Planes == 2) {
      hn::StoreInterleaved2(plane(0), plane(1), tag, pixels);
    } else {
      hn::StoreInterleaved3(plane(0), plane(1), plane(2), tag, pixels);
    }
  }
}

#endif

void copy_rows(const BlockJob job) {
  constexpr Index long_row = 256;  // From here the library's copy repays its set-up.
  const Index columns = job.block.columns;
  for (Index row = 0; row < job.block.rows; ++row) {
    const float* source = job.input.data + row * job.input.stride;
    float* target = job.output.data + row * job.output.stride;
    if (columns >= long_row) {
      std::memcpy(target, source, static_cast<std::size_t>(columns) * sizeof(float));
    } else if (columns < lanes) {
      L::store_first(L::load_first(source, columns), target, columns);
    } else {
      for (Index next = 0; next < columns; next += lanes) {
        const Index column = overlapping_vector<L>(next, columns);
        L::store(L::load(source + column), target + column);
      }
    }
  }
}

}  // namespace

void copy(const BlockJob& job) {
  copy_rows(job);
}

void transpose(const BlockJob& job) {
#if HWY_TARGET != HWY_SCALAR
  const Block& block = job.block;
  if (block.rows >= side && block.columns >= side) return transpose_squares(job);
  if (job.output.stride == block.rows && block.columns >= lanes) {
    if (block.rows == 2) return interleave<2>(job);
    if (block.rows == 3) return interleave<3>(job);
  }
#endif
  transpose_elements(job);
}

}  // namespace falconet::cpu::FALCONET_ISA
