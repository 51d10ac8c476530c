#include "backends/gpu/kernel_source.h"

#include <algorithm>

namespace falconet::gpu {

std::string Binding::value_type() const {
  return std::string(stays_half ? "half" : register_type(stored)) +
         (form == Form::scalars ? "" : "4");
}

bool KernelSource::computes_in_half() const {
  return std::any_of(bindings.begin(), bindings.end(),
                     [](const Binding& binding) { return binding.stays_half; });
}

std::string_view register_type(DType dtype) {
  if (is_float(dtype)) return "float";
  if (dtype == DType::u32) return "uint";
  return dtype == DType::i64 ? "long" : "int";
}

}  // namespace falconet::gpu
