#include "tools/model_graph.h"

#include "core/platform/pages.h"
#include "runtime/model_errors.h"

namespace falconet::tools {

onnx::ReadModel read_graph(const std::filesystem::path& path) {
  return name_model_in_errors(path.string(), [&] {
    return onnx::read_model({.bytes = platform::map_file(path),
                             .external_data = onnx::resolver_for_folder(path.parent_path())},
                            path.string());
  });
}

}  // namespace falconet::tools
