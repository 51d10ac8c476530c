// An ordinary 2-D convolution, which every Conv and MatMul comes down to, and the ways to run one.
#pragma once

#include "backends/cpu/gemm/epilogue.h"
#include "backends/cpu/gemm/packing.h"

namespace falconet::cpu {

/// The inputs that a run of outputs reads, padding included.
inline Range footprint(const SpatialAxis& axis, Range outputs) {
  const Index first = outputs.begin * axis.stride - axis.pad;
  return {first, first + (outputs.size() - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1};
}

/// The part of a range of inputs that is not padding.
inline Range inside(const SpatialAxis& axis, Range inputs) {
  const Index first = std::clamp<Index>(inputs.begin, 0, axis.input_size);
  return {first, std::clamp(inputs.end, first, axis.input_size)};
}

struct Convolution {
  Index samples() const { return input.samples(); }
  Index taps() const { return vertical.taps * horizontal.taps; }
  bool is_depthwise() const { return groups > 1 && group_inputs == 1 && group_outputs == 1; }
  DType output_dtype() const { return epilogue_operands.front().operand.dtype; }
  /// Whether its input and its output both have this type.
  bool is_in(DType dtype) const { return input.operand.dtype == dtype && output_dtype() == dtype; }

  EpiloguePlan plan_epilogue(const StepContext& context, bool kernel_scales = false) const {
    return {context.kernels, context.step.primitive, epilogue_operands,
            context.input(2, Layout::rows), kernel_scales};
  }

  ImageOperand input{};
  EpilogueOperands epilogue_operands{};
  WeightSlice filter{};
  SpatialAxis vertical{};
  SpatialAxis horizontal{};
  Index height = 1;  ///< Of the output, like the width.
  Index width = 1;
  Index groups = 1;
  Index group_inputs = 0;
  Index group_outputs = 0;
};

/// A way to run a convolution.
using ConvolutionMethod = RoutinePtr (*)(const Convolution&, const StepContext&);

/// Runs a step's convolution by `method`. A transposed one becomes an ordinary one for each phase.
RoutinePtr make_convolution(const Conv& conv, ConvolutionMethod method, const StepContext& context);

/// The step's output, then the other operands of its epilogue.
std::vector<HostOperand> epilogue_operands(const StepContext& context, Layout layout);

/// A 1x1 convolution, with as few and as long lines as all operands allow. The input comes last
/// among `operands`. Their `strides` are over `pixels` and then the channels.
Convolution describe_pointwise(std::span<const HostOperand> operands,
                               std::span<const Strides> strides, const Shape& pixels);

/// The methods that beat the direct one on some layers, such as Winograd's. Each gives null for the
/// other layers. CMake generates this function from the list in CMakeLists.txt.
std::span<const ConvolutionMethod* const> fast_convolution_methods();

/// The first of those that takes the convolution, or null.
RoutinePtr make_fast_convolution(const Convolution& convolution, const StepContext& context);

/// Whether a layer with so many channels in a group multiplies in the session's 16 bits, although
/// its output is float32.
bool suits_half_gemm(Index group_inputs, Index group_outputs, const StepContext& context);
/// The kernel that `make_direct` uses for an output of float32.
GemmKernel direct_gemm(const Convolution& convolution, const StepContext& context);
RoutinePtr make_direct(const Convolution& convolution, const StepContext& context);
/// A matmul's constant weights as `make_direct` packs them, unless it puts several in a lane.
std::optional<PackedColumns> direct_weights(const Convolution& matmul, const StepContext& context);

/// Whether a vector holds one or more whole groups, so that `make_depthwise` takes them too.
bool has_narrow_groups(const Convolution& convolution, const StepContext& context);
RoutinePtr make_depthwise(const Convolution& convolution, const StepContext& context);

/// Whether Winograd's method along lines takes a filter of this size. `stride` is the horizontal
/// one.
inline bool has_winograd_lines(Index height, Index width, Index stride) {
  if (height == 1 || width == 1) return height != width;
  // A taller filter often lies mostly on padding, where its weights would add only rounding errors.
  constexpr Index most_lines = 11;
  const bool takes_squares = height == 3 && width == 3;
  return stride == 1 && height <= most_lines && !takes_squares;
}

/// In groups with fewer inputs, Winograd's transforms cost as much as they save.
inline Index least_winograd_group(const Kernels& kernels) {
  return std::max<Index>(2 * kernels.find(kernel::gemm<float>).format().lanes, 16);
}

}  // namespace falconet::cpu
