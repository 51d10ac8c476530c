// Reads TFLite files.
#pragma once

#include "core/feature.h"
#include "graph/graph.h"

namespace falconet::tflite {

extern const EntryPoint<ModelReader> model_reader;

}  // namespace falconet::tflite
