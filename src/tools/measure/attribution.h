// Finds the layers behind a difference in time, even where two plans fuse nodes differently.
#pragma once

#include <string>
#include <vector>

#include "tools/measure/layer_recorder.h"

namespace falconet::tools {

/// What one side spends on a group of nodes.
struct Cost {
  double milliseconds = 0;
  std::vector<std::string> kernels{};  ///< Empty if this side runs none of the nodes.
};

struct Difference {
  std::string name{};  ///< A node's, or a kind's.
  std::string kind{};  ///< The operator of that node.
  int count = 0;       ///< The nodes in a group, or the groups of a kind.
  Cost a{};
  Cost b{};

  double milliseconds() const { return b.milliseconds - a.milliseconds; }
};

/// Both lists start with what contributes most to the change in the layers' sum.
struct Attribution {
  /// The smallest groups of nodes that no step of either side crosses, each named after the
  /// main node of its slowest step.
  std::vector<Difference> groups;
  std::vector<Difference> kinds;
};

Attribution attribute(const LayerTimes& a, const LayerTimes& b);

/// Each layer's median over several measurements of one setup.
LayerTimes typical_times(const std::vector<LayerTimes>& rounds);

}  // namespace falconet::tools
