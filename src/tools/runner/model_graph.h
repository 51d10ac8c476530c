// Opens a model as the flags say, or reads its graph without checking that Falconet can run it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "tools/runner/setup.h"

namespace falconet::tools {

Model open_model(const std::filesystem::path& path, const Setup& setup);

bool is_tflite(const Model& model);

/// Of an input or an output, where a TFLite file gives one.
std::optional<Quantization> quantization_of(const Model& model, const std::string& name);

/// Unlike Model::open, this also reads a model that Falconet cannot run.
ReadModel read_graph(const std::filesystem::path& path, const Setup& setup);

/// The files that hold its weights. Of a damaged model, those that it names before the damage.
std::vector<std::filesystem::path> external_data_of(const std::filesystem::path& path);

}  // namespace falconet::tools
