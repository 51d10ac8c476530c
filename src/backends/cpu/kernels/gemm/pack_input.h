// Packs a GEMM's input: converts it to the type that the microkernel multiplies.
#pragma once

#include "backends/cpu/kernels/gemm/kernels.h"
#include "backends/cpu/kernels/simd/unaligned.h"

namespace falconet::cpu {

/// `convert` takes `Width` elements from a source to a target.
template <typename From, typename To, Index Width, typename Convert>
FALCONET_INLINE inline void pack_input_with(const PackInputJob& job, Convert convert) {
  constexpr int batch = 4;
  const bool joins = job.input.stride == job.block.columns;
  const auto [rows, count] = joins ? Block{1, job.block.rows * job.block.columns} : job.block;
  const auto* source = static_cast<const From*>(job.input.data);
  auto* target = static_cast<To*>(job.output);
  const Index stride = job.input.stride;
  for (Index row = 0; row < rows; ++row, source += stride, target += count) {
    if (count >= Width) {
      Index i = 0;
      for (; i + batch * Width <= count; i += batch * Width) {
        To converted[batch][Width];  // An in-order core then waits once for all the loads.
        FALCONET_UNROLL
        for (int part = 0; part < batch; ++part)
          convert(source + i + part * Width, converted[part]);
        FALCONET_UNROLL
        for (int part = 0; part < batch; ++part) {
          __builtin_memcpy(target + i + part * Width, converted[part], sizeof(converted[part]));
        }
      }
      for (; i + Width < count; i += Width) convert(source + i, target + i);
      convert(source + count - Width, target + count - Width);
      continue;
    }
    From few[Width] = {};
    To converted[Width];
    copy_bytes(source, few, count * Index{sizeof(From)});
    convert(few, converted);
    copy_bytes(converted, target, count * Index{sizeof(To)});
  }
}

template <typename M, Index Width = M::count>
void pack_floats(const PackInputJob& job) {
  pack_input_with<float, typename M::Input, Width>(job, M::convert);
}

}  // namespace falconet::cpu
