// The CPU's routine for each primitive. Each gives null for a step that its kernels do not take.
#pragma once

#include "backends/cpu/kernels/kernels.h"
#include "backends/host/routine.h"

namespace falconet::cpu {

/// A step, with all that compiling it takes.
struct StepContext {
  const Kernels& kernels;
  const Program& program;
  const Step& step;
  const CompileContext& compile;
  std::size_t cache_bytes;      ///< Of one core's second level.
  const GemmKernel* half_gemm;  ///< Null unless the session allows it, and the processor has it.

  HostOperand operand(ValueId value, Layout layout = Layout::any) const {
    return {program, value, compile, layout};
  }
  /// For operands whose strides are free, but that are best read in this layout's order.
  HostOperand operand_like(ValueId value, Layout layout) const {
    return {program, value, compile, layout, HostOperand::Repeats::everywhere};
  }
  HostOperand input(std::size_t number, Layout layout = Layout::any) const {
    return operand(step.inputs[number], layout);
  }
  HostOperand output() const { return operand(step.outputs[0]); }
  int threads() const { return compile.threads; }
};

inline Slide slide_of(const WindowAxis& axis, Index input_size) {
  return {input_size, axis.taps, axis.stride, axis.dilation, axis.pad_before};
}

inline Index bytes_of(DType dtype) {
  return static_cast<Index>(size_of(dtype));
}

/// Grows a scratch by an aligned block, and gives that block's offset.
inline std::size_t append_to(std::size_t& scratch_bytes, std::size_t bytes) {
  const std::size_t offset = (scratch_bytes + memory_alignment - 1) & ~(memory_alignment - 1);
  scratch_bytes = offset + bytes;
  return offset;
}

/// The places along an axis that count towards an average.
inline Range counted_by_average(const WindowAxis& axis, Index size, bool counts_padding) {
  return counts_padding ? Range{-axis.pad_before, size + axis.pad_after} : Range{0, size};
}

/// Constants are best arranged like a step's output, so that they are contiguous where it is.
inline Layout layout_like(const HostOperand& output) {
  const bool channels_last =
      output.shape.rank() > 2 && output.shape[1] > 1 && output.strides[1] == 1;
  return channels_last ? Layout::channels_last : Layout::any;
}

RoutinePtr make_routine(const Raster& raster, const StepContext& context);
RoutinePtr make_routine(const Map& map, const StepContext& context);
RoutinePtr make_routine(const Picture& picture, const StepContext& context);
RoutinePtr make_routine(const Conv& conv, const StepContext& context);
RoutinePtr make_routine(const MatMul& product, const StepContext& context);
RoutinePtr make_routine(const BlockMatMul& matmul, const StepContext& context);
RoutinePtr make_routine(const Reduce& reduce, const StepContext& context);
RoutinePtr make_routine(const Softmax& softmax, const StepContext& context);
RoutinePtr make_routine(const Normalize& normalize, const StepContext& context);
RoutinePtr make_routine(const Pool& pool, const StepContext& context);
RoutinePtr make_routine(const Resample& resample, const StepContext& context);
RoutinePtr make_routine(const Recurrent& recurrent, const StepContext& context);

RoutinePtr make_routine(const Quantize& quantize, const StepContext& context);
RoutinePtr make_routine(const Lookup& lookup, const StepContext& context);
RoutinePtr make_routine(const CombineBytes& combine, const StepContext& context);
RoutinePtr make_routine(const IntegerConv& conv, const StepContext& context);
RoutinePtr make_routine(const IntegerMatMul& product, const StepContext& context);
RoutinePtr make_routine(const IntegerAverage& average, const StepContext& context);
RoutinePtr make_routine(const IntegerResample& resample, const StepContext& context);
RoutinePtr make_byte_maximum(const Pool& pool, const StepContext& context);

bool convolution_is_depthwise(const Program& program, const Step& step);

/// What a convolution asks of its input. One with few channels arranges a band at a time itself.
Layout convolution_input_layout(const Program& program, const Step& step);

/// Not where Winograd's tiles would be cut, or each band would fetch or pack the weights again.
bool convolution_suits_bands(const Program& program, const Step& step, const Kernels& kernels,
                             std::size_t cache_bytes);

/// Whether a Conv or MatMul may write over this input.
bool product_may_overwrite(const Program& program, const Step& step, std::size_t input);

}  // namespace falconet::cpu
