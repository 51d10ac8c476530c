// Removes the branches of If nodes that cannot run once the input shapes are fixed.
//
// Other engines infer shapes in both branches, and refuse a model if either does not fit.
#pragma once

#include "tools/edit/evaluator.h"
#include "tools/edit/guards.h"

namespace falconet::tools {

struct RemovedBranches {
  int count = 0;
  /// One for each removed branch that the data, and not the shapes alone, could select. A run that
  /// selected it failed in the original, and these must be installed for it to fail again.
  std::vector<Guard> guards;
};

/// Replaces each such If by its other branch. It looks at the sample's shapes alone, and not
/// into loops or functions, nor past a size that depends on data.
RemovedBranches remove_dead_branches(Document& document, const Sample& sample,
                                     const EvaluationContext& context);

}  // namespace falconet::tools
