// Access to a Model's private parts, for the engine, the tools and the bindings.
#pragma once

#include <string>

#include "graph/graph.h"
#include "graph/model_source.h"

namespace falconet {

struct ModelAccess {
  /// With the reader of its format. Falconet may be unable to run the result.
  static ReadModel read(const ModelSource& source, const std::string& name);
  /// The caller puts the name in front of errors.
  static Model load(ModelSource source, const std::string& name, const ModelOptions& options);
  /// For a changed copy of a model's file.
  static Model of(ModelFile file);

  static const ModelFile& file(const Model& model) { return *model.file_; }
};

}  // namespace falconet
