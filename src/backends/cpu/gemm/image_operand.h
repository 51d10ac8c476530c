// An operand of a convolution or GEMM, seen as [sample][line][pixel][channel] with any strides.
#pragma once

#include <algorithm>
#include <span>

#include "backends/cpu/kernels/operands.h"
#include "backends/host/routine.h"

namespace falconet::cpu {

struct Position {
  Index sample = 0;
  Index y = 0;
  Index x = 0;
  Index channel = 0;
};

struct ImageOperand {
  struct SampleAxis {
    Index extent;
    Index stride;
  };

  ImageOperand() = default;

  /// `strides` are over the axes of `sample_extents`, then the lines, pixels and channels.
  ImageOperand(const HostOperand& source, const Shape& sample_extents, const Strides& strides)
      : operand(source.address()),
        line_stride(strides[sample_extents.rank()]),
        pixel_stride(strides[sample_extents.rank() + 1]),
        channel_stride(strides[sample_extents.rank() + 2]) {
    for (int axis = sample_extents.rank() - 1; axis >= 0; --axis) {
      if (sample_extents[axis] != 1) sample_axes.push_back({sample_extents[axis], strides[axis]});
    }
  }

  Index samples() const {
    Index count = 1;
    for (const SampleAxis& axis : sample_axes) count *= axis.extent;
    return count;
  }

  /// Runs for every tile, so a build for size inlines it too.
  __attribute__((always_inline)) Index offset(const Position& at) const {
    Index offset = at.y * line_stride + at.x * pixel_stride + at.channel * channel_stride;
    Index sample = at.sample;
    for (const SampleAxis* axis = sample_axes.begin(); sample > 0; ++axis) {
      offset += sample % axis->extent * axis->stride;
      sample /= axis->extent;
    }
    return offset;
  }

  /// The image whose first pixel is at this position.
  template <typename T>
  Image<T> image(const RunContext& context, const Position& at) const {
    return {operand.data<T>(context) + offset(at), line_stride, pixel_stride};
  }

  std::byte* address(const RunContext& context, const Position& at) const {
    return operand.data(context) + offset(at) * static_cast<Index>(size_of(operand.dtype));
  }

  /// Keeps only every `step`th line and pixel, from `first` on.
  void decimate(const Position& first, Index line_step, Index pixel_step) {
    operand.advance(offset(first));
    line_stride *= line_step;
    pixel_stride *= pixel_step;
  }

  HostAddress operand;
  SmallVector<SampleAxis, 1> sample_axes;  ///< The innermost first.
  Index line_stride = 0;
  Index pixel_stride = 0;
  Index channel_stride = 0;
};

/// An output, then the other operands of its epilogue.
using EpilogueOperands = SmallVector<ImageOperand, 2>;

/// Whether in all operands one pixel stride leads from the end of each line to the next line.
inline bool lines_join(std::span<const ImageOperand> operands, Index width) {
  return std::all_of(operands.begin(), operands.end(), [&](const ImageOperand& operand) {
    return operand.line_stride == width * operand.pixel_stride;
  });
}

}  // namespace falconet::cpu
