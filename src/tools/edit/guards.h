// A guard, as in a tracing JIT, checks at run time an assumption that an edit relied on. It makes
// the model fail, in any engine, on the inputs for which the edit is wrong.
#pragma once

#include "falconet/model.h"
#include "tools/edit/graph_utilities.h"

namespace falconet::tools {

struct Guard {
  /// An extra output of the main graph, bool [1], which is true for the inputs that are fine.
  std::string condition;
  std::string error_message;  ///< Becomes the failing node's name, so that any engine prints it.
};

/// Removes the conditions from the outputs, and makes the outputs of `original` depend on them.
void install_guards(Document& document, std::span<const Guard> guards, const Model& original);

}  // namespace falconet::tools
