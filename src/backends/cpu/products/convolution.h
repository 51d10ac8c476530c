// An ordinary 2-D convolution, which every Conv and MatMul comes down to, and the ways to run one.
#pragma once

#include "backends/cpu/products/filter.h"
#include "backends/cpu/products/results.h"

namespace falconet::cpu {

struct Convolution {
  Index samples() const { return element_count(input.samples); }
  Index taps() const { return down.taps * across.taps; }

  Results results(const StepContext& context) const {
    return {context.kernels.vectors, *epilogue_of(context.step.primitive), result_operands,
            context.input(2, Layout::rows)};
  }

  Pixels input{};
  std::vector<Pixels> result_operands{};  ///< The output, then the epilogue's other operands.
  FilterChoice filter{};
  Slide down{};
  Slide across{};
  Index height = 1;  ///< Of the output, like the width.
  Index width = 1;
  Index groups = 1;
  Index group_inputs = 0;
  Index group_outputs = 0;
};

RoutinePtr make_direct(const Convolution& convolution, const StepContext& context);
RoutinePtr make_depthwise(const Convolution& convolution, const StepContext& context);

/// Null where Winograd's method does not apply, or would be slower.
RoutinePtr make_winograd(const Convolution& convolution, const StepContext& context);

/// For a MatMul whose right side is computed, or differs between samples. `right` has the lines of
/// depth and the channels of columns.
RoutinePtr make_batched(const Convolution& convolution, const Pixels& right,
                        const StepContext& context);

}  // namespace falconet::cpu
