// Lowers as many nodes as the values at hand allow, and compiles them into a stage.
#pragma once

#include <deque>
#include <memory>

#include "graph/node_error.h"
#include "runtime/compiler.h"
#include "runtime/schedule.h"
#include "runtime/stage.h"

namespace falconet {

struct StageRequest {
  const Schedule& schedule;
  const Frame& frame;
  std::size_t first_entry = 0;  ///< Of the schedule.
  bool sizes_are_fixed = false;
  /// False in `prepare`, where the frame's tensors have shapes but no meaningful elements.
  bool has_data = true;
  LikelyCause likely_cause = LikelyCause::file;  ///< For errors, unless lowering has read an input.
  bool is_subgraph = false;
  /// A plan of the same nodes for other shapes, if there is one. The new one will be about as long.
  const Stage* earlier = nullptr;
};

/// Plans one stage. It ends with the graph, before a node that needs a value not computed yet,
/// before a loop, or after a node whose outputs' sizes depend on data.
class StagePlanner final : private Compiler {
 public:
  StagePlanner(const Target& target, const Call& call, const StageRequest& request);

  std::unique_ptr<Stage> plan();

 private:
  /// The items of one graph's names: the scheduled graph's, or those of a branch lowered into it.
  class Scope {
   public:
    explicit Scope(const Graph& graph) : places_(graph.names.size()) {}

    const Item* find(NameId name) const {
      return places_[name] > 0 ? &items_[places_[name] - 1] : nullptr;
    }
    const Item& set(NameId name, Item item) {
      items_.push_back(std::move(item));
      places_[name] = static_cast<std::uint32_t>(items_.size());
      return items_.back();
    }

   private:
    std::vector<std::uint32_t> places_;  // Counted from one.
    std::deque<Item> items_;
  };

  bool try_to_lower(const GraphNode& node, Lowering lower);
  void lower_node(const GraphNode& node, Lowering lower, Scope& scope);
  void lower_taken_branch(const Node& node, Scope& scope);
  const Item& item_of(NameId name, Scope& scope);
  Item import(NameId name);
  void export_result(NameId name, const Item& item);
  HostView read_input(std::size_t number) override;

  StageRequest request_;
  std::unique_ptr<Stage> stage_;
  Builder builder_;
  Scope scope_;
  std::vector<Trim> trims_;  // Of the latest node.
};

}  // namespace falconet
