// Removes the branches of If nodes that no input of certain shapes can get through.
//
// Other engines infer shapes in both branches, and refuse a model if either does not fit.
#pragma once

#include "tools/edit/guards.h"
#include "tools/edit/trial.h"

namespace falconet::tools {

struct RemovedBranches {
  int count = 0;
  /// For those that data could choose, and not the shapes alone. Such a run failed in the original,
  /// and these must be installed for it to fail again.
  std::vector<Guard> guards;
};

/// Puts the other branch in each such If's place. It looks at the sample's shapes alone, and not
/// into loops or functions, nor past a size that depends on data.
RemovedBranches remove_dead_branches(Document& document, const Sample& sample,
                                     const Workbench& bench);

}  // namespace falconet::tools
