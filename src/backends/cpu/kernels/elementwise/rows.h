// The loop of an elementwise kernel.
#pragma once

#include "backends/cpu/kernels/elementwise/kernels.h"
#include "backends/cpu/kernels/simd/vector_math.h"

namespace falconet::cpu::FALCONET_ISA {

/// A row ends in a whole vector that overlaps the one before, since in place a partial store would
/// stall the next row's first load. That vector is computed first, before its inputs are
/// overwritten.
template <int Count, Vector (*Function)(Vector, Vector, Vector)>
void run_rows(const ElementwiseJob& job) {
  // Reads field by field: a vector copy of the job would stall on the stores that just made it.
  const float* lines[Count];
  Index line_steps[Count];
  Index steps[Count];
  FALCONET_UNROLL
  for (int i = 0; i < Count; ++i) {
    lines[i] = job.arguments[i].data;
    line_steps[i] = job.arguments[i].stride;
    steps[i] = job.arguments[i].is_broadcast ? 0 : lanes;
  }
  const Index rows = job.block.rows;
  const Index last = job.block.columns - lanes;
  const Index before_last = last < 0 ? 0 : last;
  const Index output_step = job.output.stride;
  float* output = job.output.data;
  const auto compute = [](auto load) FALCONET_INLINE {
    Vector values[3] = {hn::Zero(tag), hn::Zero(tag), hn::Zero(tag)};
    FALCONET_UNROLL
    for (int i = 0; i < Count; ++i) values[i] = load(i);
    return Function(values[0], values[1], values[2]);
  };
  for (Index row = 0; row < rows; ++row, output += output_step) {
    const float* sources[Count];
    FALCONET_UNROLL
    for (int i = 0; i < Count; ++i) sources[i] = std::exchange(lines[i], lines[i] + line_steps[i]);
    const Vector end = compute([&](int i) FALCONET_INLINE {
      if (last < 0) return L::load_first(sources[i], last + lanes);
      return L::load(sources[i] + (steps[i] != 0 ? last : 0));
    });
    for (float* target = output; target < output + before_last; target += lanes) {
      L::store(compute([&](int i) FALCONET_INLINE {
                 return L::load(std::exchange(sources[i], sources[i] + steps[i]));
               }),
               target);
    }
    last < 0 ? L::store_first(end, output, last + lanes) : L::store(end, output + last);
  }
}

}  // namespace falconet::cpu::FALCONET_ISA
