// A model's graph, for the tools that look inside it.
#pragma once

#include <filesystem>

#include "onnx/reader.h"

namespace falconet::tools {

/// Unlike Model::open, this also reads a model that Falconet cannot run.
onnx::ReadModel read_graph(const std::filesystem::path& path);

}  // namespace falconet::tools
