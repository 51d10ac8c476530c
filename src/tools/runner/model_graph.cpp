#include "tools/runner/model_graph.h"

#include <cstdlib>

#include "graph/external_data.h"
#include "runtime/model_access.h"
#include "runtime/model_errors.h"

namespace falconet::tools {

Model open_model(const std::filesystem::path& path, const Setup& setup) {
  return Model::open(path, {.signature = setup.signature});
}

bool is_tflite(const Model& model) {
  return ModelSource::of(ModelAccess::file(model).source).is_tflite();
}

std::optional<Quantization> quantization_of(const Model& model, const std::string& name) {
  const std::map<std::string, std::string>& properties = model.metadata().properties;
  if (!is_tflite(model) || !properties.contains(name + ".scale")) return std::nullopt;
  return Quantization{std::strtof(properties.at(name + ".scale").c_str(), nullptr),
                      static_cast<std::int32_t>(std::stoll(properties.at(name + ".zero_point")))};
}

ReadModel read_graph(const std::filesystem::path& path, const Setup& setup) {
  return name_model_in_errors(path.string(), [&] {
    ModelSource source = ModelSource::open(path);
    source.signature = setup.signature;
    return ModelAccess::read(source, path.string());
  });
}

std::vector<std::filesystem::path> external_data_of(const std::filesystem::path& path) {
  std::vector<std::filesystem::path> found;
  const ModelSource::Resolver resolve = resolver_beside(path);
  const auto note = [&](const std::string& location) {
    SnapshotPtr file = resolve(location);
    found.push_back(path.parent_path() / std::filesystem::path(location).lexically_normal());
    return file;
  };
  try {
    ModelAccess::read({std::make_shared<Snapshot>(path), note}, path.string());
  } catch (const Error&) {
    return found;  // Whoever opens the model meets the error again, and reports it.
  }
  return found;
}

}  // namespace falconet::tools
