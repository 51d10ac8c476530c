// Finds the layers that a graph repeats, such as a transformer's blocks, so that one plan of a
// layer can serve them all.
#pragma once

#include <optional>
#include <vector>

#include "ir/constant_pool.h"
#include "runtime/schedule.h"

namespace falconet {

/// A graph's nodes in three parts: those before, several layers that differ only in what they read,
/// and those after. A layer's values have *local* names, of which its inputs are the first.
struct Layers {
  struct Input {
    /// What each layer reads. If there is one name, it is for the first layer alone if `carried` is
    /// set, and otherwise for all.
    std::vector<NameId> names;
    /// The local value that each layer hands to the next.
    std::optional<NameId> carried{};
    /// Set in place of the above if every layer reads an initializer.
    ConstantPtr weights{};
  };

  /// A node of the first layer, with local names.
  struct Member {
    Schedule::Entry entry;
    std::vector<NameId> inputs{};
    std::vector<NameId> outputs{};
  };

  /// A value of some layer that is read after the last.
  struct Output {
    std::size_t layer;
    NameId local;
    NameId name;
  };

  const Graph* graph = nullptr;
  std::vector<Schedule::Entry> before{};
  std::vector<Input> inputs{};
  std::vector<Member> members{};
  std::vector<Output> outputs{};
  std::vector<Schedule::Entry> after{};
  std::size_t local_names = 0;
  std::vector<std::vector<const NodeInfo*>> nodes{};  ///< By layer, in the order of the members.
};

/// Sorts the nodes so that each layer's are together, and looks for a period in that sequence. The
/// period does not say where a layer ends, so there are several cuts to choose from.
class LayerFinder {
 public:
  LayerFinder(const Schedule& schedule, const Deadline& deadline);

  /// Zero unless a good part of the graph repeats.
  std::size_t cut_count() const { return period_; }

  /// Cut zero has the most layers, and each further one ends them a node earlier. The first
  /// `skipped` layers are left among the nodes before. Gives nothing if too few layers remain.
  std::optional<Layers> cut(std::size_t number, std::size_t skipped, ConstantPool& pool) const;

 private:
  class Cut;

  void sort_depth_first();
  void classify_nodes();
  void find_period(const Deadline& deadline);

  const Schedule& schedule_;
  std::vector<Schedule::Entry> sorted_;  // A node's *place* is its index here.
  std::vector<std::size_t> producers_;   // By name: a place, or nobody.
  std::vector<std::size_t> kinds_;       // By place: equal for nodes that do the same.
  std::size_t period_ = 0;
  std::size_t end_ = 0;  // Of the periodic part.
};

}  // namespace falconet
