#include "graph/element_type.h"

#include <array>
#include <string_view>
#include <variant>

#include "core/fail.h"

namespace falconet {
namespace {

using enum DType;

// By ONNX's number: a type, or the name of one that Falconet lacks.
// clang-format off
constexpr std::array<std::variant<std::string_view, DType>, 29> types = {
    "undefined", f32, u8, i8, u16, i16, i32, i64, "string", boolean, f16, f64, u32, u64,
    "complex64", "complex128", bf16, "float8e4m3fn", "float8e4m3fnuz", "float8e5m2",
    "float8e5m2fnuz", "uint4", "int4", "float4e2m1", "float8e8m0", "uint2", "int2",
    "float6e2m3", "float6e3m2"};
// clang-format on

}  // namespace

std::optional<std::string> unsupported_type_name(std::int64_t element_type) {
  if (element_type < 0 || element_type >= std::ssize(types)) {
    return message("number {}", element_type);
  }
  const auto* name =
      std::get_if<std::string_view>(&types.at(static_cast<std::size_t>(element_type)));
  return name != nullptr ? std::optional<std::string>(*name) : std::nullopt;
}

DType dtype_from_onnx(std::int64_t element_type) {
  if (const std::optional name = unsupported_type_name(element_type)) {
    fail(ErrorCode::unsupported, "the element type {} is not supported", *name);
  }
  return std::get<DType>(types.at(static_cast<std::size_t>(element_type)));
}

}  // namespace falconet
