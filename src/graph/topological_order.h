// Topological sorting: an order in which nodes can run.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace falconet {

/// `producers[n]` lists the nodes whose results node `n` reads. Gives the nodes, each after its
/// producers and otherwise in rising order. Those that depend on a cycle are left out.
std::vector<std::size_t> topological_order(std::span<const std::vector<std::size_t>> producers);

}  // namespace falconet
