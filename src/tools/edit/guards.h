// Makes a model fail, in any engine, on the inputs that an edit has made it unfit for.
#pragma once

#include "falconet/model.h"
#include "tools/edit/wiring.h"

namespace falconet::tools {

struct Guard {
  /// An extra output of the main graph, bool [1], which is true for the inputs that are fine.
  std::string condition;
  std::string complaint;  ///< Names the node that fails, and so appears in an engine's error.
};

/// Takes the conditions off the outputs, and lets the outputs of `original` depend on them.
void install_guards(Document& document, std::span<const Guard> guards, const Model& original);

}  // namespace falconet::tools
