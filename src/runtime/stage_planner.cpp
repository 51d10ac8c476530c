#include "runtime/stage_planner.h"

#include <algorithm>

#include "core/fail.h"
#include "core/tensor_access.h"
#include "runtime/control_flow.h"

namespace falconet {
namespace {

bool is_if(const GraphNode& node) {
  return node.info.op_type == "If";
}

std::vector<std::string> describe_inputs(std::span<const Item> inputs) {
  std::vector<std::string> texts;
  for (const Item& item : inputs) {
    const TensorType first = item.tensors.empty() ? TensorType{} : item.tensors[0].type();
    texts.push_back(describe_item(item.kind, item.tensors.size(), first));
  }
  return texts;
}

}  // namespace

StagePlanner::StagePlanner(const Target& target, const Call& call, const StageRequest& request)
    : Compiler(target, call),
      request_(request),
      stage_(std::make_unique<Stage>()),
      builder_(stage_->program, *this),
      scope_(request.schedule.graph) {
  stage_->program.sizes_are_fixed = request.sizes_are_fixed;
  if (request.earlier != nullptr) {
    stage_->program.values.reserve(request.earlier->program.values.size());
  }
}

std::unique_ptr<Stage> StagePlanner::plan() {
  const std::vector<Schedule::Entry>& entries = request_.schedule.entries;
  std::size_t& end = stage_->end;
  for (end = request_.first_entry; end < entries.size() && trims_.empty(); ++end) {
    const auto& [node, lower] = entries[end];
    if (lower == nullptr && !is_if(*node)) {
      stage_->ends_at_control_flow = true;
      break;
    }
    if (try_to_lower(*node, lower)) continue;
    if (end == request_.first_entry && request_.has_data) {
      // All its inputs are known, so it is an If whose branch needs stages of its own.
      ensure(is_if(*node), "an operator reads only its inputs' elements");
      stage_->ends_at_control_flow = true;
    }
    break;
  }

  for (std::size_t entry = request_.first_entry; entry < end; ++entry) {
    for (const NameId name : entries[entry].node->outputs) {
      if (name == omitted) continue;
      const bool is_read_later = request_.schedule.read_until[name] > end;
      if (!is_read_later && !request_.schedule.is_output[name]) continue;
      Item item = *scope_.find(name);
      if (!is_read_later && !request_.is_subgraph) {
        builder_.set_node(&entries[entry].node->info);
        for (Value& x : item.tensors) x = builder_.round_to(x, x.dtype);
      }
      export_result(name, item);
    }
  }
  stage_->program.has_successor = end < entries.size() || request_.is_subgraph;
  stage_->executable = compile(stage_->program);
  return std::move(stage_);
}

// On failure, forgets what the node read, so that the stage does not depend on it.
bool StagePlanner::try_to_lower(const GraphNode& node, Lowering lower) {
  const std::size_t guards = stage_->guards.size();
  const std::size_t read_values = stage_->read_values.size();
  const std::size_t inputs = stage_->inputs.size();
  try {
    lower_node(node, lower, scope_);
    return true;
  } catch (const ValueNotReady&) {
    stage_->guards.resize(guards);
    stage_->read_values.resize(read_values);
    stage_->inputs.resize(inputs);
    stage_->program.inputs.resize(inputs);
    return false;
  }
}

void StagePlanner::lower_node(const GraphNode& node, Lowering lower, Scope& scope) {
  if (call().observer != nullptr) call().observer->node_entered(node.info);
  SmallVector<Item, 5> inputs;
  NodeResults results;
  results.outputs.resize(node.outputs.size());
  try {
    for (const NameId name : node.inputs) {
      name == omitted ? inputs.emplace_back() : inputs.emplace_back(item_of(name, scope));
    }
    builder_.set_node(&node.info);
    if (lower == nullptr && !is_if(node)) throw ValueNotReady{};
    const Node subject(node, inputs, results);
    lower != nullptr ? lower(builder_, subject) : lower_taken_branch(subject, scope);
    subject.refuse_what_is_unused();
    for (const Item& item : results.outputs) {
      if (item.kind == Item::Kind::sequence) builder_.charge(item.tensors.size() * sizeof(Value));
    }
    call().deadline.check();
  } catch (const Error& error) {
    fail_at_node(node.info, error, describe_inputs(inputs),
                 stage_->read_values.empty() ? request_.likely_cause : LikelyCause::values);
  }

  if (!results.trims.empty() && &scope != &scope_) throw ValueNotReady{};
  trims_ = std::move(results.trims);
  for (Trim& trim : trims_) trim.output = node.outputs[trim.output];
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i] != omitted) scope.set(node.outputs[i], std::move(results.outputs[i]));
  }
}

void StagePlanner::lower_taken_branch(const Node& node, Scope& scope) {
  const Subgraph& branch = taken_branch(node, builder_.need_integer(node.input(0)) != 0);
  const Graph& graph = *branch.graph;
  if (!graph.inputs.empty() || graph.outputs.size() != node.output_count()) {
    fail(ErrorCode::invalid_model, "a branch must have no inputs, and the node's {} outputs",
         node.output_count());
  }
  Scope inner(graph);
  for (std::size_t i = 0; i < graph.captures.size(); ++i) {
    inner.set(graph.captures[i], item_of(branch.captured[i], scope));
  }
  for (const auto& [name, tensor] : graph.initializers) inner.set(name, builder_.constant(tensor));
  for (const auto& [member, lower] : Schedule(graph, graph.outputs).entries) {
    lower_node(*member, lower, inner);
  }
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    node.set_output(i, *inner.find(graph.outputs[i]));
  }
}

const Item& StagePlanner::item_of(NameId name, Scope& scope) {
  const Item* found = scope.find(name);
  return found != nullptr ? *found : scope.set(name, import(name));
}

// Brings in a value from before the stage, which from now on depends on its types and shapes.
Item StagePlanner::import(NameId name) {
  const Slot& slot = request_.frame[name];
  if (request_.schedule.initializers[name] != nullptr) {
    return builder_.constant(slot.data.front().constant);
  }
  Stage::Guard guard{name, slot.kind, {}};
  Item item;
  item.kind = slot.kind;
  for (const Datum& datum : slot.data) {
    if (datum.constant) {
      item.tensors.push_back(builder_.constant(datum.constant));
    } else {
      stage_->inputs.push_back({name, item.tensors.size()});
      item.tensors.push_back(builder_.input({datum.tensor.dtype(), datum.tensor.shape()}));
    }
    guard.elements.push_back({item.tensors.back().type(), datum.constant, datum.unrounded});
    if (datum.unrounded) item.tensors.back() = builder_.cast(item.tensors.back(), *datum.unrounded);
  }
  stage_->guards.push_back(std::move(guard));
  return item;
}

void StagePlanner::export_result(NameId name, const Item& item) {
  Program& program = stage_->program;
  Stage::Result& result = stage_->results.emplace_back(Stage::Result{name, item.kind});
  const auto trim = std::find_if(trims_.begin(), trims_.end(),
                                 [&](const Trim& candidate) { return candidate.output == name; });
  const bool must_compute = trim != trims_.end();
  for (const Value& value : item.tensors) {
    Stage::ResultTensor& tensor = result.tensors.emplace_back();
    if (builder_.is_unrounded(value)) tensor.unrounded = value.dtype;
    // Inputs were added in rising order of their ids.
    const auto input = std::lower_bound(program.inputs.begin(), program.inputs.end(), value.id);
    if (!must_compute && input != program.inputs.end() && *input == value.id) {
      tensor.forwarded = stage_->inputs[static_cast<std::size_t>(input - program.inputs.begin())];
    } else if (!must_compute && builder_.is_constant(value) && !request_.schedule.is_output[name]) {
      tensor.constant = program.constant(value.id);
    } else {
      program.outputs.push_back(value.id);
    }
  }
  if (trim != trims_.end()) {
    result.trim_axis = trim->axis;
    program.outputs.push_back(trim->count.id);
  }
}

HostView StagePlanner::read_input(std::size_t number) {
  if (!request_.has_data) throw ValueNotReady{};
  const DatumId& id = stage_->inputs[number];
  const HostView view = TensorAccess::view(request_.frame[id.name].data[id.position].tensor);
  const std::span bytes = view.extent();
  stage_->read_values.push_back({number, {bytes.begin(), bytes.end()}});
  return view;
}

}  // namespace falconet
