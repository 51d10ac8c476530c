// Programs that between them reach every CPU kernel, on sizes that fill no vector or tile evenly.
#pragma once

#include <vector>

#include "support/sketch.h"

namespace falconet::testing {

struct KernelCase {
  std::string name;
  std::string kernel;  ///< A part of the name of the kernel that must run.
  Design design;
  double tolerance = 2e-5;
  Index winograd_size = 0;  ///< If set, the only tile on offer. If not, any square one.
  Precision precision = Precision::fp32;
};

using Cases = std::vector<KernelCase>;

Cases gemm_cases();
Cases narrow_group_cases(Index lanes);
Cases paired_cases();
Cases vector_cases();
Cases typed_cases();
Cases signal_cases();
Cases attention_cases();
Cases conversion_cases();
Cases picture_cases();
Cases outlier_cases();
Cases subnormal_cases();
Cases half_cases(Precision precision);
Cases half_tensor_cases();
Cases integer_cases();
Cases block_weight_cases();
Cases integer_winograd_cases();

}  // namespace falconet::testing
