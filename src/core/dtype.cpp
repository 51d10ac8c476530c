#include "falconet/dtype.h"

#include <array>

#include "core/element.h"

namespace falconet {

std::size_t size_of(DType dtype) {
  return visit_element(dtype, []<typename T>(T /*tag*/) { return sizeof(T); });
}

std::string_view to_string(DType dtype) {
  static constexpr std::array<std::string_view, 13> names = {
      "float32", "float16", "bfloat16", "float64", "int8",   "int16", "int32",
      "int64",   "uint8",   "uint16",   "uint32",  "uint64", "bool"};
  return names.at(static_cast<std::size_t>(dtype));
}

}  // namespace falconet
