// An ordinary 2-D convolution, which every Conv and MatMul comes down to, and the ways to run one.
#pragma once

#include "backends/cpu/products/filter.h"
#include "backends/cpu/products/results.h"

namespace falconet::cpu {

/// The inputs that a run of outputs reads, padding included.
inline Range footprint(const Slide& slide, Range outputs) {
  const Index first = outputs.begin * slide.stride - slide.pad;
  return {first,
          first + (outputs.size() - 1) * slide.stride + (slide.taps - 1) * slide.dilation + 1};
}

/// Those of some inputs that are not padding.
inline Range inside(const Slide& slide, Range inputs) {
  const Index first = std::clamp<Index>(inputs.begin, 0, slide.input_size);
  return {first, std::clamp(inputs.end, first, slide.input_size)};
}

struct Convolution {
  Index samples() const { return input.samples(); }
  Index taps() const { return down.taps * across.taps; }

  Results results(const StepContext& context, bool kernel_scales = false) const {
    return {context.kernels.vectors, context.step.primitive, result_operands,
            context.input(2, Layout::rows), kernel_scales};
  }

  Pixels input{};
  ResultOperands result_operands{};
  FilterChoice filter{};
  Slide down{};
  Slide across{};
  Index height = 1;  ///< Of the output, like the width.
  Index width = 1;
  Index groups = 1;
  Index group_inputs = 0;
  Index group_outputs = 0;
};

/// The kernel that `make_direct` uses.
const GemmKernel& direct_gemm(const Convolution& convolution, const StepContext& context);

RoutinePtr make_direct(const Convolution& convolution, const StepContext& context);

/// Whether a vector holds one or more whole groups, so that `make_depthwise` takes them too.
bool has_narrow_groups(const Convolution& convolution, const StepContext& context);
RoutinePtr make_depthwise(const Convolution& convolution, const StepContext& context);

/// In groups with fewer inputs, the transforms cost as much as they save.
inline Index least_winograd_group(const Kernels& kernels) {
  return std::max<Index>(2 * kernels.products.gemm.format.lanes, 16);
}

/// Null where Winograd's method does not apply, would be slower, or is not exact enough.
RoutinePtr make_winograd(const Convolution& convolution, const StepContext& context);

/// For a MatMul whose right side is computed, or differs between samples. `right` has the lines of
/// depth and the channels of columns.
RoutinePtr make_batched(const Convolution& convolution, const Pixels& right,
                        const StepContext& context);

/// The same without packing the right side. Null where that would be slower.
RoutinePtr make_few_rows(const Convolution& product, const Pixels& right,
                         const StepContext& context);

}  // namespace falconet::cpu
