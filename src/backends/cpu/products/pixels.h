// An operand of a product, seen as samples of lines of pixels of channels.
#pragma once

#include "backends/cpu/kernels/kernels.h"
#include "backends/host/routine.h"

namespace falconet::cpu {

struct Position {
  Index sample = 0;
  Index y = 0;
  Index x = 0;
  Index channel = 0;
};

struct Pixels {
  Pixels() = default;

  /// `strides` are over the axes of `sample_extents`, then the lines, pixels and channels.
  Pixels(HostOperand source, const Shape& sample_extents, const Strides& strides)
      : operand(std::move(source)),
        samples(sample_extents),
        sample_strides(strides),
        line_stride(strides[samples.rank()]),
        pixel_stride(strides[samples.rank() + 1]),
        channel_stride(strides[samples.rank() + 2]) {}

  Index offset(const Position& at) const {
    return offset_at(at.sample, samples, sample_strides) + at.y * line_stride +
           at.x * pixel_stride + at.channel * channel_stride;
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

  HostOperand operand;
  Shape samples;
  Strides sample_strides;
  Index line_stride = 0;
  Index pixel_stride = 0;
  Index channel_stride = 0;
};

/// Whether in all operands one pixel stride leads from the end of each line to the next line.
inline bool lines_join(std::span<const Pixels> operands, Index width) {
  return std::all_of(operands.begin(), operands.end(), [&](const Pixels& operand) {
    return operand.line_stride == width * operand.pixel_stride;
  });
}

}  // namespace falconet::cpu
