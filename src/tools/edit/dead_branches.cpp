#include "tools/edit/dead_branches.h"

#include <algorithm>
#include <array>
#include <map>

#include "core/fail.h"
#include "tools/edit/name_generator.h"
#include "tools/edit/use_def.h"

namespace falconet::tools {
namespace {

constexpr std::array<std::string_view, 2> branch_names = {"then_branch", "else_branch"};
// Each condition that depends on data doubles the paths through a model.
constexpr int most_plans = 64;

// The If nodes outside loops, each before those inside it. Number `n` has branches 2n and 2n + 1.
struct IfNodes {
  struct IfNode {
    NodeProto* node;
    std::optional<std::size_t> within;  // A branch.
  };

  explicit IfNodes(GraphProto& main_graph) { collect(main_graph, {}); }

  std::vector<IfNode> all;
  std::vector<std::pair<NodeProto*, std::size_t>> members;  // Nodes, and the branch of each.

 private:
  void collect(GraphProto& graph, std::optional<std::size_t> within) {
    for (NodeProto& node : graph.nodes) {
      if (within) members.emplace_back(&node, *within);
      if (!node.is("If")) continue;
      const std::size_t first_branch = 2 * all.size();
      all.push_back({&node, within});
      for (auto& attribute : node.attributes) {
        for (GraphProto& body : attribute.graph) {
          collect(body, first_branch + (attribute.name == branch_names[0] ? 0 : 1));
        }
      }
    }
  }
};

// Plans the model along every path that data could select. Planning follows a condition that the
// shapes decide, and stops at any other, which is then forced to be true and false in turn.
class BranchLiveness : RunObserver {
 public:
  BranchLiveness(Document document, const Sample& sample, const EvaluationContext& context)
      : probe_(std::move(document)),
        if_nodes_(probe_.graph),
        sample_(sample),
        context_(context),
        is_live_(2 * if_nodes_.all.size()),
        was_forced_(if_nodes_.all.size()) {
    NameGenerator name_generator(probe_.graph);
    name_nodes(name_generator);
    for (const bool truth : {true, false}) {
      conditions_.push_back(name_generator.add_bool(probe_.graph, "condition", truth, {}));
    }
    explore();
  }

  bool is_live(std::size_t branch) const { return is_live_[branch]; }
  bool was_forced(std::size_t number) const { return was_forced_[number]; }

 private:
  // An observer receives only a node's name, and those in the file need not be distinct.
  void name_nodes(NameGenerator& name_generator) {
    for (const auto& [node, branch] : if_nodes_.members) {
      node->name = name_generator.fresh(message("member {}", branch_of_.size()));
      branch_of_[node->name] = branch;
    }
    for (std::size_t number = 0; number < if_nodes_.all.size(); ++number) {
      const auto& [node, within] = if_nodes_.all[number];
      if (!within) node->name = name_generator.fresh(message("fork {}", number));
      if_named_[node->name] = number;
    }
  }

  void node_entered(const NodeInfo& node) override {
    if (const auto found = branch_of_.find(node.name); found != branch_of_.end()) {
      is_entered_[found->second] = true;
    }
    last_node_ = node.name;
  }

  // False if the shapes do not fit this path through the model.
  bool plan() {
    is_entered_.assign(is_live_.size(), false);
    last_node_.clear();
    try {
      prepare_document(probe_, sample_, context_, *this);
    } catch (const Error& error) {
      const ErrorCode code = error.code();
      if (code == ErrorCode::invalid_argument || code == ErrorCode::invalid_model) return false;
      if (code != ErrorCode::unsupported) throw;
    }
    return true;
  }

  // An If is the last node entered when data decides it, or when the branch taken has no nodes.
  void explore() {
    if (!plan()) return;
    const auto stop = if_named_.find(last_node_);
    if (stop == if_named_.end() || ++plans_ > most_plans) return keep_what_was_not_ruled_out();
    std::string& condition = if_nodes_.all[stop->second].node->inputs.front();
    if (std::ranges::count(conditions_, condition) > 0) return keep_what_was_not_ruled_out();
    was_forced_[stop->second] = true;
    const std::string original = condition;
    for (const std::string& forced : conditions_) {
      condition = forced;
      explore();
    }
    condition = original;
  }

  // Entering a branch rules out its sibling, with all that is inside that.
  void keep_what_was_not_ruled_out() {
    std::vector<bool> is_possible(is_live_.size());
    for (std::size_t branch = 0; branch < is_live_.size(); ++branch) {
      const std::optional within = if_nodes_.all[branch / 2].within;
      is_possible[branch] = !is_entered_[branch ^ 1U] && (!within || is_possible[*within]);
      if (is_possible[branch]) is_live_[branch] = true;
    }
  }

  Document probe_;
  IfNodes if_nodes_;
  const Sample& sample_;
  const EvaluationContext& context_;
  std::unordered_map<std::string, std::size_t> branch_of_;  // By a node's name, as is the next.
  std::unordered_map<std::string, std::size_t> if_named_;
  Names conditions_;  // The constants true and false.
  std::vector<bool> is_live_;
  std::vector<bool> was_forced_;
  int plans_ = 0;
  std::vector<bool> is_entered_;  // In the latest plan, as is the next.
  std::string last_node_;
};

void add_condition_output(GraphProto& graph, const std::string& name) {
  graph.outputs.emplace_back(name).set_type({DType::boolean, {1}});
}

// Adds the guards' conditions, which say that a run avoids the removed branches, and passes them
// out through any enclosing branches to the main graph.
class ConditionExporter {
 public:
  /// `error_messages` has the If nodes that need a guard.
  ConditionExporter(GraphProto& main_graph, std::map<const NodeProto*, std::string> error_messages)
      : name_generator_(main_graph), error_messages_(std::move(error_messages)) {}

  /// The guards for the If nodes in and below the graph, with conditions that it defines.
  std::vector<Guard> export_from(GraphProto& graph) {
    std::vector<Guard> guards;
    std::vector<NodeProto> added;
    for (NodeProto& node : graph.nodes) {
      if (!node.is("If")) continue;
      if (error_messages_.contains(&node)) {
        guards.push_back(
            {remaining_branch_is_taken(node, graph, added), error_messages_.at(&node)});
      }
      // Both are searched before either grows, which would move its nodes.
      std::vector<std::pair<const GraphProto*, Guard>> inner;
      for (auto& attribute : node.attributes) {
        for (GraphProto& branch : attribute.graph) {
          for (const Guard& guard : export_from(branch)) inner.emplace_back(&branch, guard);
        }
      }
      for (const auto& [branch, guard] : inner) {
        guards.push_back({pass_through(node, *branch, guard.condition), guard.error_message});
      }
    }
    std::ranges::move(added, std::back_inserter(graph.nodes));
    return guards;
  }

 private:
  std::string remaining_branch_is_taken(const NodeProto& if_node, GraphProto& graph,
                                        std::vector<NodeProto>& added) {
    std::string condition = if_node.inputs.front();
    if (if_node.find(branch_names[0]) == nullptr) {
      added.push_back({"Not", {condition}, {name_generator_.fresh("guard_negated")}});
      condition = added.back().outputs.front();
    }
    const std::string shape =
        name_generator_.add_constant(graph, "guard_shape", std::vector<Index>{1}, {1});
    added.push_back({"Reshape", {condition, shape}, {name_generator_.fresh("guard_condition")}});
    return added.back().outputs.front();
  }

  // Adds a result to the If: the condition from the branch `source`, and true from the other.
  std::string pass_through(NodeProto& if_node, const GraphProto& source,
                           const std::string& condition) {
    for (auto& attribute : if_node.attributes) {
      for (GraphProto& branch : attribute.graph) {
        const std::string result = &branch == &source
                                       ? condition
                                       : name_generator_.add_bool(branch, "guard_true", true, {1});
        branch.nodes.push_back({"Identity", {result}, {name_generator_.fresh("guard_condition")}});
        add_condition_output(branch, branch.nodes.back().outputs.front());
      }
    }
    return if_node.outputs.emplace_back(name_generator_.fresh("guard_condition"));
  }

  NameGenerator name_generator_;
  std::map<const NodeProto*, std::string> error_messages_;
};

// Moves the one branch that an If has left into the graph around it.
class BranchInliner {
 public:
  explicit BranchInliner(GraphProto& main_graph) : name_generator_(main_graph) {
    for_each_graph(main_graph, [&](GraphProto& graph) {
      for_each_definition(graph, [&](const std::string& name) { ++definitions_[name]; });
    });
  }

  void inline_branches(GraphProto& graph) {
    for (NodeProto& node : std::exchange(graph.nodes, {})) {
      if (!node.is("If") || node.attributes.size() != 1 || node.attributes[0].graph.empty()) {
        graph.nodes.push_back(std::move(node));
        continue;
      }
      GraphProto& branch = node.attributes[0].graph.front();
      rename_definitions(branch, node.outputs);
      std::ranges::move(branch.initializers, std::back_inserter(graph.initializers));
      std::ranges::move(branch.nodes, std::back_inserter(graph.nodes));
      for (std::size_t i = 0; i < std::min(node.outputs.size(), branch.outputs.size()); ++i) {
        if (node.outputs[i].empty() || node.outputs[i] == branch.outputs[i].name) continue;
        graph.nodes.push_back({"Identity", {branch.outputs[i].name}, {node.outputs[i]}});
      }
    }
  }

 private:
  // The branch's results take the names of the If's where they can, which spares an Identity.
  // Separate branches may use the same names, which would collide in one graph.
  void rename_definitions(GraphProto& branch, const Names& results) {
    Renaming renaming;
    const UseDef use_def(branch);
    for (std::size_t i = 0; i < std::min(results.size(), branch.outputs.size()); ++i) {
      const std::string& name = branch.outputs[i].name;
      const bool is_free = !results[i].empty() && definitions_[results[i]] == 1;
      if (is_free && use_def.producer(name) != UseDef::no_node) renaming.emplace(name, results[i]);
    }
    for_each_definition(branch, [&](const std::string& name) {
      if (!name.empty() && definitions_[name] > 1)
        renaming.try_emplace(name, name_generator_.fresh(name));
    });
    rename_values(branch, renaming);
  }

  NameGenerator name_generator_;
  std::unordered_map<std::string, int> definitions_;
};

}  // namespace

RemovedBranches remove_dead_branches(Document& document, const Sample& sample,
                                     const EvaluationContext& context) {
  const IfNodes if_nodes(document.graph);
  if (if_nodes.all.empty()) return {};
  const BranchLiveness liveness(document, sample, context);
  RemovedBranches removed;
  std::map<const NodeProto*, std::string> error_messages;
  // The inner ones first, since erasing a branch frees the nodes inside it.
  for (std::size_t number = if_nodes.all.size(); number-- > 0;) {
    if (liveness.is_live(2 * number) == liveness.is_live(2 * number + 1)) continue;
    NodeProto& node = *if_nodes.all[number].node;
    const std::string_view dead = branch_names.at(liveness.is_live(2 * number) ? 1 : 0);
    if (liveness.was_forced(number)) {
      error_messages[&node] =
          message("the {} of {} cannot run at the fixed shapes", dead, name_of(node));
    }
    node.erase(dead);
    ++removed.count;
  }
  removed.guards = ConditionExporter(document.graph, error_messages).export_from(document.graph);
  for (const Guard& guard : removed.guards) add_condition_output(document.graph, guard.condition);
  BranchInliner inliner(document.graph);
  for_each_graph(document.graph, [&](GraphProto& graph) { inliner.inline_branches(graph); });
  return removed;
}

}  // namespace falconet::tools
