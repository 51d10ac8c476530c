// Access to a Model's private parts, for the engine, the tools and the bindings.
#pragma once

#include <string>

#include "graph/graph.h"
#include "graph/model_source.h"

namespace falconet {

struct ModelAccess {
  /// The caller puts the name in front of errors.
  static Model load(const ModelSource& source, const std::string& name);
  /// For a changed copy of a model's file.
  static Model of(ModelFile file);

  static const ModelFile& file(const Model& model) { return *model.file_; }
};

}  // namespace falconet
