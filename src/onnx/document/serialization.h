// Documents from bytes, and bytes from documents.
#pragma once

#include "core/function_ref.h"
#include "onnx/document/document.h"
#include "onnx/tensor_reader.h"

namespace falconet::onnx {

/// For a file that `read_model` has accepted, which explains damage better.
/// The document holds all its tensors in memory.
Document read_document(const ModelSource& source);

struct ExternalPlace {
  std::string location;
  std::size_t offset = 0;
};

/// Says where a tensor's bytes will be found, or nothing to have them written into the model.
using TensorPlacer = FunctionRef<std::optional<ExternalPlace>(const Bytes& raw)>;

/// The most that a protobuf message, and so a model without external data, can hold.
inline constexpr std::size_t largest_message = 0x7FFFFFFF;

/// A ModelProto. The same document always gives the same bytes.
std::string write_document(const Document& document, TensorPlacer place);

}  // namespace falconet::onnx
