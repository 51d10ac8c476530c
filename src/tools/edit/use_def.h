// The use-def chains of a document's graph: each value's producer and consumers.
#pragma once

#include <optional>
#include <span>

#include "tools/edit/graph_utilities.h"

namespace falconet::tools {

/// A snapshot: later edits of the graph do not change it. Nodes are named by their index.
class UseDef {
 public:
  static constexpr std::size_t no_node = static_cast<std::size_t>(-1);

  explicit UseDef(const GraphProto& graph);

  /// Null unless the value is an initializer.
  const StoredTensor* constant(const std::string& value) const;
  /// `no_node` for an input or an initializer.
  std::size_t producer(const std::string& value) const;
  /// Once for each use. A use as an output of the graph appears as `no_node`.
  std::span<const std::size_t> consumers(const std::string& value) const;
  /// `no_node` unless one node makes the only use of the value.
  std::size_t sole_consumer(const std::string& value) const;

 private:
  struct Links {
    std::optional<StoredTensor> constant;
    std::size_t producer = no_node;
    std::vector<std::size_t> consumers;
  };

  const Links& links(const std::string& value) const;

  std::unordered_map<std::string, Links> values_;
};

}  // namespace falconet::tools
