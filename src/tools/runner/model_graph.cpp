#include "tools/runner/model_graph.h"

#include "graph/external_data.h"
#include "runtime/model_errors.h"

namespace falconet::tools {

ReadModel read_graph(const std::filesystem::path& path) {
  return name_model_in_errors(
      path.string(), [&] { return onnx::read_model(ModelSource::open(path), path.string()); });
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
    onnx::read_model({std::make_shared<Snapshot>(path), note}, path.string());
  } catch (const Error&) {
    return found;  // Whoever opens the model meets the error again, and reports it.
  }
  return found;
}

}  // namespace falconet::tools
