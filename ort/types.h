// Descriptions of a value's type and shape, as the C interface gives them.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "falconet/model.h"
#include "falconet/tensor.h"

namespace falconet::ort {

/// ONNX's number for an element type. Zero is none.
using ElementType = int;

ElementType element_type_of(DType dtype);
/// Refuses the types that Falconet's tensors cannot hold, such as strings.
DType dtype_from(ElementType type);

// NOLINTNEXTLINE(performance-enum-size): the C interface fixes the size.
enum class ValueKind : int { unknown = 0, tensor = 1, sequence = 2, map = 3, optional = 6 };

struct TensorInfo {
  ElementType element_type = 0;
  std::vector<std::int64_t> sizes{};  ///< -1 for an axis that is open.
  std::vector<std::string> names{};   ///< One for each axis.
  bool has_shape = false;
};

/// The handles for a sequence's type and an optional's are this same object.
struct TypeInfo {
  ValueKind kind = ValueKind::unknown;
  TensorInfo tensor{};                        ///< Of a tensor.
  std::shared_ptr<const TypeInfo> element{};  ///< Of a sequence or an optional.
};

TensorInfo describe(const Tensor& tensor);
TypeInfo describe(const ValueInfo& declared);

}  // namespace falconet::ort
