// The way into a Model for the engine, the tools and the bindings.
#pragma once

#include <string>

#include "graph/graph.h"
#include "onnx/source.h"

namespace falconet {

struct ModelAccess {
  /// The caller puts the name in front of errors.
  static Model load(const onnx::Source& source, const std::string& name);

  static const ModelFile& file(const Model& model) { return *model.file_; }
};

}  // namespace falconet
