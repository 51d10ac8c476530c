#include "runtime/control_flow.h"

#include <algorithm>
#include <limits>

#include "core/fail.h"
#include "core/tensor_access.h"
#include "graph/node_error.h"
#include "ops/arguments.h"
#include "runtime/stack.h"

namespace falconet {
namespace {

// A view of index `position` along `axis`, which is dropped. It need not be dense, so it is copied
// before it goes into a slot.
Datum slice_at(const Datum& datum, Index axis, Index position) {
  return {datum.tensor.select(static_cast<int>(axis), position), nullptr, datum.unrounded};
}

Index entry_or_zero(std::span<const Index> list, std::size_t position) {
  return position < list.size() ? list[position] : 0;
}

class ControlFlowRunner {
 public:
  ControlFlowRunner(const GraphNode& node, GraphRunner& outer, const Call& call)
      : node_(node),
        attributes_(node, {}, unused_),
        outer_(outer),
        call_(call),
        evaluator_(outer.target(), call) {}

  void run_if();
  void run_loop();
  void run_scan();
  void run_batched_scan();
  void run_sequence_map();
  void run_on_sequence();

 private:
  struct Scanned {
    Index length() const { return datum.tensor.shape()[axis]; }

    Datum datum;
    Index axis;
    bool reversed;
  };

  bool has_input(std::size_t number) const {
    return number < node_.inputs.size() && node_.inputs[number] != omitted;
  }

  const Slot& input(std::size_t number) const {
    if (!has_input(number)) fail(ErrorCode::invalid_model, "input {} is missing", number);
    return outer_.slot(node_.inputs[number]);
  }

  void set_output(std::size_t number, Slot slot) const {
    if (number < node_.outputs.size() && node_.outputs[number] != omitted) {
      outer_.slot(node_.outputs[number]) = std::move(slot);
    }
  }

  void set_output(std::size_t number, Datum datum) const {
    set_output(number, Slot{Item::Kind::tensor, {std::move(datum)}});
  }

  // A body must see carried values as data, or it would be planned again for each new constant.
  Slot as_data(Slot slot) {
    if (std::exchange(slot.is_materialized, true)) return slot;
    for (Datum& datum : slot.data) datum = materialized(datum, evaluator_);
    return slot;
  }

  Datum datum_in(const Slot& slot) {
    if (slot.kind != Item::Kind::tensor) fail(ErrorCode::invalid_model, "expected a tensor");
    return materialized(slot.data.front(), evaluator_);
  }

  Index scalar_in(const Slot& slot) {
    const Tensor tensor = datum_in(slot).tensor;
    if (tensor.element_count() != 1) {
      fail(ErrorCode::invalid_argument, "a count or condition has shape {}", tensor.shape());
    }
    return TensorAccess::view(tensor).load<Index>(0);
  }

  // All the node's attributes have been read by now.
  GraphRunner& enter(const Subgraph& subgraph, std::size_t inputs,
                     std::size_t least_outputs) const {
    attributes_.refuse_unread_attributes();
    if (subgraph.graph->inputs.size() != inputs || subgraph.graph->outputs.size() < least_outputs) {
      fail(ErrorCode::invalid_model, "its graph must have {} inputs and {} outputs", inputs,
           least_outputs);
    }
    return outer_.enter(subgraph);
  }

  // Copies a tensor into one of the body's inputs.
  static void feed(GraphRunner& body, std::size_t number, const Datum& datum) {
    const NameId name = body.graph().inputs[number];
    const HostView elements = TensorAccess::view(datum.tensor);
    copy_elements(elements, TensorAccess::view(body.make_tensor(name, elements.type())));
    body.slot(name).data.front().unrounded = datum.unrounded;
  }

  static std::vector<Stack> stacks_for(const GraphRunner& body, std::size_t first_output) {
    const std::vector<ValueInfo>& declared = body.graph().declared_outputs;
    return {declared.begin() + static_cast<Index>(first_output), declared.end()};
  }

  void iterate(GraphRunner& body, std::size_t first_input, std::size_t first_output,
               std::vector<Slot>& carried, std::vector<Stack>& stacks);
  std::vector<Stack> scan(GraphRunner& body, std::vector<Slot>& states,
                          std::span<const Scanned> inputs, Index length);
  std::size_t scan_state_count(std::size_t first_input) const;

  const GraphNode& node_;
  NodeResults unused_;
  Node attributes_;
  GraphRunner& outer_;
  const Call& call_;
  Compiler evaluator_;
};

void ControlFlowRunner::run_if() {
  if (node_.inputs.size() > 1) fail(ErrorCode::unsupported, "it has more than one input");
  const bool condition = scalar_in(input(0)) != 0;
  GraphRunner& branch = enter(taken_branch(attributes_, condition), 0, node_.outputs.size());
  branch.run(call_);
  for (std::size_t i = 0; i < node_.outputs.size(); ++i) set_output(i, branch.output(i));
}

// Runs the body once. The carried values go in and come out at these positions, and the outputs
// after them are stacked.
void ControlFlowRunner::iterate(GraphRunner& body, std::size_t first_input,
                                std::size_t first_output, std::vector<Slot>& carried,
                                std::vector<Stack>& stacks) {
  call_.deadline.check();
  for (std::size_t i = 0; i < carried.size(); ++i) {
    body.slot(body.graph().inputs[first_input + i]) = std::move(carried[i]);
  }
  body.run(call_);
  std::size_t output = first_output;
  for (Slot& slot : carried) slot = as_data(body.take(body.graph().outputs[output++]));
  for (Stack& stack : stacks) stack.push(datum_in(body.output(output++)));
}

void ControlFlowRunner::run_loop() {
  const Index trips = has_input(0) ? scalar_in(input(0)) : std::numeric_limits<Index>::max();
  bool condition = !has_input(1) || scalar_in(input(1)) != 0;
  // With only a trip count, the specification ignores the body's condition.
  const bool counts_only = has_input(0) && !has_input(1);
  std::vector<Slot> carried;
  for (std::size_t i = 2; i < node_.inputs.size(); ++i) carried.push_back(as_data(input(i)));
  GraphRunner& body = enter(attributes_.subgraph("body"), carried.size() + 2,
                            std::max(carried.size(), node_.outputs.size()) + 1);
  std::vector<Stack> stacks = stacks_for(body, carried.size() + 1);

  Index trip = 0;
  const Datum trip_view{Tensor::wrap(&trip, Shape{})};
  const Datum condition_view{Tensor::wrap(&condition, Shape{})};
  for (; trip < trips && (condition || counts_only); ++trip) {
    feed(body, 0, trip_view);
    feed(body, 1, condition_view);
    iterate(body, 2, 1, carried, stacks);
    condition = scalar_in(body.output(0)) != 0;
  }
  std::size_t output = 0;
  for (Slot& slot : carried) set_output(output++, std::move(slot));
  for (const Stack& stack : stacks) set_output(output++, stack.finish());
}

std::size_t ControlFlowRunner::scan_state_count(std::size_t first_input) const {
  const Index scanned = attributes_.integer("num_scan_inputs");
  const Index given = std::ssize(node_.inputs) - static_cast<Index>(first_input);
  if (scanned < 1 || scanned > given) {
    fail(ErrorCode::invalid_model, "num_scan_inputs is {}, with {} inputs", scanned, given);
  }
  return static_cast<std::size_t>(given - scanned);
}

std::vector<Stack> ControlFlowRunner::scan(GraphRunner& body, std::vector<Slot>& states,
                                           std::span<const Scanned> inputs, Index length) {
  std::vector<Stack> stacks = stacks_for(body, states.size());
  for (const Scanned& scanned : inputs) {
    if (scanned.length() != inputs[0].length()) {
      fail(ErrorCode::invalid_argument, "the scanned inputs {} and {} differ in length",
           inputs[0].datum.tensor.shape(), scanned.datum.tensor.shape());
    }
  }
  for (Index step = 0; step < length; ++step) {
    std::size_t number = states.size();
    for (const auto& [datum, axis, reversed] : inputs) {
      feed(body, number++, slice_at(datum, axis, reversed ? length - 1 - step : step));
    }
    iterate(body, 0, 0, states, stacks);
  }
  return stacks;
}

void ControlFlowRunner::run_scan() {
  const std::size_t state_count = scan_state_count(0);
  std::vector<Slot> states;
  states.reserve(state_count);
  for (std::size_t i = 0; i < state_count; ++i) states.push_back(as_data(input(i)));
  const std::span input_axes = attributes_.integers("scan_input_axes");
  const std::span input_directions = attributes_.integers("scan_input_directions");
  const std::span output_axes = attributes_.integers("scan_output_axes");
  const std::span output_directions = attributes_.integers("scan_output_directions");
  std::vector<Scanned> inputs;
  for (std::size_t i = 0; state_count + i < node_.inputs.size(); ++i) {
    const Datum datum = datum_in(input(state_count + i));
    const Index axis = checked_axis(entry_or_zero(input_axes, i), datum.tensor.shape().rank());
    inputs.push_back({datum, axis, entry_or_zero(input_directions, i) != 0});
  }
  GraphRunner& body = enter(attributes_.subgraph("body"), node_.inputs.size(),
                            std::max(state_count, node_.outputs.size()));
  const std::vector stacks = scan(body, states, inputs, inputs[0].length());

  for (std::size_t i = 0; i < state_count; ++i) set_output(i, std::move(states[i]));
  for (std::size_t i = 0; i < stacks.size(); ++i) {
    const Index axis = entry_or_zero(output_axes, i);
    const Index direction = entry_or_zero(output_directions, i);
    set_output(state_count + i, stacks[i].finish(axis, direction != 0));
  }
}

// Opset 8: every tensor has a batch axis first, and input 0 may give each sample's length.
void ControlFlowRunner::run_batched_scan() {
  const std::size_t state_count = scan_state_count(1);
  const std::span directions = attributes_.integers("directions");
  std::vector<Datum> data;
  for (std::size_t i = 1; i < node_.inputs.size(); ++i) data.push_back(datum_in(input(i)));
  const Shape last = data.back().tensor.shape();
  const Index longest = last[checked_axis(1, last.rank())];
  check_memory_limit(last[0] * Index{sizeof(Index)});
  const std::vector lengths = has_input(0)
                                  ? TensorAccess::view(datum_in(input(0)).tensor).to_vector<Index>()
                                  : std::vector(static_cast<std::size_t>(last[0]), longest);
  GraphRunner& body =
      enter(attributes_.subgraph("body"), data.size(), std::max(state_count, node_.outputs.size()));
  std::vector<Stack> results = stacks_for(body, 0);

  Index sample = 0;
  for (const Index length : lengths) {
    call_.deadline.check();
    std::vector<Slot> states;
    std::vector<Scanned> inputs;
    for (const Datum& batch : data) {
      const Shape& shape = batch.tensor.shape();
      if (shape.empty() || shape[0] != std::ssize(lengths) || length < 0 || length > longest) {
        fail(ErrorCode::invalid_argument, "the lengths do not fit an input of shape {}", shape);
      }
      Datum datum = slice_at(batch, 0, sample);
      if (states.size() < state_count) {
        datum.tensor = copy_of(TensorAccess::view(datum.tensor));
        states.emplace_back().set(std::move(datum));
      } else {
        const Index direction = entry_or_zero(directions, inputs.size());
        inputs.push_back({datum, checked_axis(0, shape.rank() - 1), direction != 0});
      }
    }
    std::vector<Stack> stacks = scan(body, states, inputs, length);
    auto result = results.begin();
    for (const Slot& state : states) result++->push(datum_in(state));
    for (Stack& stack : stacks) {
      stack.pad_to(longest);
      result++->push(stack.finish());
    }
    ++sample;
  }
  for (std::size_t i = 0; i < results.size(); ++i) set_output(i, results[i].finish());
}

void ControlFlowRunner::run_sequence_map() {
  GraphRunner& body =
      enter(attributes_.subgraph("body"), node_.inputs.size(), node_.outputs.size());
  const std::size_t length = input(0).data.size();
  std::vector<Slot> results(node_.outputs.size(), Slot{Item::Kind::sequence, {}});
  for (std::size_t position = 0; position < length; ++position) {
    call_.deadline.check();
    for (std::size_t i = 0; i < node_.inputs.size(); ++i) {
      const Slot& given = input(i);
      const bool is_sequence = given.kind == Item::Kind::sequence;
      if (given.data.size() != (is_sequence ? length : 1)) {
        fail(ErrorCode::invalid_argument, "input {} does not have {} elements", i, length);
      }
      body.slot(body.graph().inputs[i]).set(given.data[is_sequence ? position : 0]);
    }
    body.run(call_);
    for (std::size_t i = 0; i < results.size(); ++i) {
      results[i].data.push_back(datum_in(body.output(i)));
    }
  }
  for (std::size_t i = 0; i < results.size(); ++i) set_output(i, std::move(results[i]));
}

// See Schedule::leave_given_sequences_to_runtime.
void ControlFlowRunner::run_on_sequence() {
  const std::string& kind = node_.info.op_type;
  const bool inserts = kind == "SequenceInsert";
  const std::size_t position_input = inserts ? 2 : 1;
  const bool has_position = kind != "Identity" && kind != "SequenceLength";
  attributes_.refuse_unread_attributes();
  if (input(0).kind != Item::Kind::sequence ||
      node_.inputs.size() > position_input + has_position) {
    fail(ErrorCode::invalid_model, "it takes a sequence, and up to {} more inputs",
         position_input + has_position - 1);
  }
  const Index length = std::ssize(input(0).data);
  if (kind == "SequenceLength") {
    return TensorAccess::view(outer_.make_tensor(node_.outputs[0], {DType::i64})).store(0, length);
  }
  if (!has_position) return set_output(0, outer_.take(node_.inputs[0], &node_));

  const Index last = inserts ? length : length - 1;
  const Index position = checked_position(
      has_input(position_input) ? scalar_in(input(position_input)) : last, length, last);
  if (kind == "SequenceAt") return set_output(0, input(0).data.begin()[position]);
  const std::optional added = inserts ? std::optional(datum_in(input(1))) : std::nullopt;
  Slot sequence = outer_.take(node_.inputs[0], &node_);
  const auto place = sequence.data.begin() + position;
  added ? sequence.data.insert(place, *added) : sequence.data.erase(place);
  set_output(0, std::move(sequence));
}

std::vector<std::string> describe_slots(std::span<const NameId> names, GraphRunner& runner) {
  std::vector<std::string> texts;
  for (const NameId name : names) {
    const Slot slot = name == omitted ? Slot{} : runner.slot(name);
    const TensorType first = slot.data.empty() ? TensorType{} : slot.data.front().type();
    texts.push_back(describe_item(slot.kind, slot.data.size(), first));
  }
  return texts;
}

}  // namespace

const Subgraph& taken_branch(const Node& node, bool condition) {
  node.ignore({"then_branch", "else_branch"});
  return node.subgraph(condition ? "then_branch" : "else_branch");
}

void run_control_flow(const GraphNode& node, GraphRunner& runner, const Call& call) {
  if (call.observer != nullptr) call.observer->node_entered(node.info);
  const std::string& kind = node.info.op_type;
  try {
    ControlFlowRunner control_flow(node, runner, call);
    if (kind == "If") return control_flow.run_if();
    if (kind == "Loop") return control_flow.run_loop();
    if (kind == "SequenceMap") return control_flow.run_sequence_map();
    if (kind != "Scan") return control_flow.run_on_sequence();
    return node.opset < 9 ? control_flow.run_batched_scan() : control_flow.run_scan();
  } catch (const Error& error) {
    // When time runs out in a loop, the loop is what is stuck, whichever step was running.
    const bool stopped = error.code() == ErrorCode::timeout || error.code() == ErrorCode::cancelled;
    fail_at_node(node.info, stopped && kind != "If" ? Error(error.code(), error.what()) : error,
                 describe_slots(node.inputs, runner), runner.likely_cause(LikelyCause::values));
  }
}

}  // namespace falconet
