// ONNX's numbers for element types, which both tensors and attributes such as Cast's use.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "falconet/dtype.h"

namespace falconet {

/// The name of a type that Falconet does not support, and nothing for one that it does.
std::optional<std::string> unsupported_type_name(std::int64_t element_type);

/// Throws ErrorCode::unsupported, naming the type, for one that Falconet does not compute with.
DType dtype_from_onnx(std::int64_t element_type);

}  // namespace falconet
