// Matches --input and --shape flags to a model's inputs.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "falconet/model.h"
#include "tools/runner/setup.h"

namespace falconet::tools {

/// A flag's value, split from the prefix "MODEL.onnx:" that limits it to one model.
struct PerModelValue {
  explicit PerModelValue(std::string_view value);
  bool is_for(const std::filesystem::path& path) const;

  std::string_view model;  ///< Empty if the flag is for every model.
  std::string_view rest;
};

/// By input name.
struct InputFlags {
  std::map<std::string, std::filesystem::path> files;
  std::map<std::string, Shape> shapes;
};

/// Leaves out the flags that are meant for other models.
InputFlags match_input_flags(const Model& model, const InputOptions& options);

/// The same for another flag whose values are [NAME=]PATH.
std::map<std::string, std::filesystem::path> match_paths(const Model& model, std::string_view flag,
                                                         const std::vector<std::string>& values);

/// Throws if a flag is meant for a model that is not among these.
void check_model_prefixes(const InputOptions& options,
                          const std::vector<std::filesystem::path>& models);

}  // namespace falconet::tools
