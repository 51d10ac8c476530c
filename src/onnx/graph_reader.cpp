#include "onnx/graph_reader.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "graph/node_error.h"
#include "onnx/wire.h"

namespace falconet::onnx {
namespace {

// AttributeProto.AttributeType, for the kinds whose fields a writer may leave out when empty.
enum class AttributeKind : std::int64_t {
  real = 1,
  integer = 2,
  text = 3,
  reals = 6,
  integers = 7,
  texts = 8,
};

AttributeValue empty_value(AttributeKind kind) {
  switch (kind) {
    case AttributeKind::real: return 0.0F;
    case AttributeKind::integer: return Index{0};
    case AttributeKind::text: return std::string();
    case AttributeKind::reals: return std::vector<float>();
    case AttributeKind::integers: return std::vector<Index>();
    case AttributeKind::texts: return std::vector<std::string>();
  }
  return {};
}

template <typename T>
std::vector<T>& list_in(AttributeValue& value) {
  auto* list = std::get_if<std::vector<T>>(&value);
  return list != nullptr ? *list : value.emplace<std::vector<T>>();
}

// The tensor that a Constant node gives, unless it is text.
std::optional<StoredTensor> constant_of(const GraphNode& node) {
  if (node.attributes.size() != 1 || node.outputs.size() != 1 || node.outputs[0] == omitted) {
    fail(ErrorCode::invalid_model, "a Constant has one attribute and one output");
  }
  const auto convert = []<typename T>(const T& value) -> std::optional<StoredTensor> {
    if constexpr (std::is_same_v<T, StoredTensor>) {
      return value;
    } else if constexpr (std::is_arithmetic_v<T>) {
      return tensor_of(std::vector{value}, {dtype_of<T>(), {}});
    } else if constexpr (std::is_same_v<T, std::vector<Index>> ||
                         std::is_same_v<T, std::vector<float>>) {
      return tensor_of(value, {dtype_of<typename T::value_type>(), {std::ssize(value)}});
    } else {
      return std::nullopt;
    }
  };
  return std::visit(convert, node.attributes.front().value);
}

}  // namespace

NameId GraphReader::Scope::define(std::string_view name) {
  if (name.empty()) return omitted;
  if (!names.emplace(name, graph.names.size()).second) {
    fail(ErrorCode::invalid_model, "the value {} is defined twice", quote(name));
  }
  context.expansion.add_copy(context.prefix.size() + name.size());
  graph.names.push_back(context.prefix + std::string(name));
  return graph.names.size() - 1;
}

NameId GraphReader::Scope::resolve(std::string_view name) {
  if (name.empty()) return omitted;
  if (const auto found = names.find(name); found != names.end()) return found->second;
  if (outer == nullptr) {
    fail(ErrorCode::invalid_model, "nothing in the model defines the value {}", quote(name));
  }
  const NameId source = outer->resolve(name);
  if (source == omitted) return omitted;
  captured.push_back(source);
  return graph.captures.emplace_back(define(name));
}

GraphReader::GraphReader(const ModelMessage& model, TensorReader& tensors)
    : model_(model), tensors_(tensors) {
  for (const FunctionMessage& function : model.functions) {
    functions_.emplace(FunctionId{function.domain, function.name, function.overload},
                       Function{function});
  }
}

Graph GraphReader::read_main_graph(const GraphMessage& message) {
  Graph graph;
  const Context context{model_.metadata.opsets, expansion_};
  Scope scope{graph, context};
  read_graph(message, scope);
  check_input_and_output_counts(graph);
  return graph;
}

Subgraph GraphReader::read_subgraph(std::string_view bytes, Scope& outer) {
  const auto graph = std::make_shared<Graph>();
  Scope scope{*graph, outer.context, outer.depth + 1, &outer};
  read_graph(GraphMessage(bytes), scope);
  return {graph, std::move(scope.captured)};
}

void GraphReader::read_graph(const GraphMessage& message, Scope& scope) {
  Graph& graph = scope.graph;
  scope.names.reserve(message.initializers.size() + message.nodes.size());
  const auto add_initializer = [&](NamedTensor named) {
    if (named.name.empty()) return;
    if (named.had_four_bits) four_bit_names_.insert(named.name);
    graph.initializers.push_back({scope.define(named.name), std::move(named.tensor)});
  };
  for (const auto bytes : message.initializers) add_initializer(tensors_.read_initializer(bytes));
  for (const auto bytes : message.sparse_initializers) add_initializer(tensors_.read_sparse(bytes));

  for (const std::string_view bytes : message.inputs) {
    const std::string_view name = ValueInfoMessage(bytes).name;
    if (name.empty()) fail(ErrorCode::invalid_model, "an input of a graph has no name");
    const auto known = scope.names.find(name);
    if (known != scope.names.end() && known->second < graph.initializers.size()) continue;
    graph.inputs.push_back(scope.define(name));
  }

  read_nodes(message.nodes, scope);

  for (const std::string_view bytes : message.outputs) {
    ValueInfoMessage output(bytes);
    graph.outputs.push_back(scope.resolve(output.name));
    if (graph.outputs.back() == omitted) {
      fail(ErrorCode::invalid_model, "an output of a graph has no value");
    }
    graph.declared_outputs.push_back(std::move(output.info));
  }
  sort_nodes(graph);
}

void GraphReader::read_nodes(const ByteStrings& nodes, Scope& scope) {
  expansion_.add_nodes(nodes.size(), scope.depth);
  expansion_.add_copy(nodes.size() * scope.context.prefix.size());
  // All outputs are named first, because the nodes may come in any order.
  const std::vector<NodeMessage> messages(nodes.begin(), nodes.end());
  for (const NodeMessage& message : messages) {
    for (const std::string_view output : message.outputs) scope.define(output);
  }
  for (const NodeMessage& message : messages) {
    const NodeInfo info{scope.context.prefix + std::string(message.name),
                        std::string(message.op_type)};
    GraphNode node;
    node.info = info;
    try {
      read_node(message, node, scope);
    } catch (const Error& error) {
      fail_at_node(info, error);
    }
  }
}

void GraphReader::read_node(const NodeMessage& message, GraphNode& node, Scope& scope) {
  for (const auto name : message.inputs) {
    if (four_bit_names_.contains(name)) {
      // Any other operator would take the widened numbers for what they now seem.
      if (message.op_type != "DequantizeLinear" && message.op_type != "GatherBlockQuantized") {
        fail(ErrorCode::unsupported,
             "{} has integers of 4 bits, which only DequantizeLinear and GatherBlockQuantized take",
             quote(name));
      }
      node.four_bit_inputs.push_back(node.inputs.size());
    }
    node.inputs.push_back(scope.resolve(name));
  }
  for (const auto name : message.outputs) node.outputs.push_back(scope.resolve(name));
  for (const std::string_view bytes : message.attributes) {
    if (std::optional attribute = read_attribute(bytes, scope)) {
      node.attributes.push_back(std::move(*attribute));
    }
  }

  const auto called = functions_.find({message.domain, message.op_type, message.overload});
  if (called != functions_.end()) {
    Function& function = called->second;
    if (std::exchange(function.was_called, true)) expansion_.add_copy(function.message.size);
    return inline_call(function.message, node, scope);
  }
  if (message.op_type == "Constant" && message.domain.empty()) {
    std::optional tensor = constant_of(node);
    if (!tensor) fail(ErrorCode::unsupported, "constants of text are not supported");
    scope.graph.initializers.push_back({node.outputs[0], std::move(*tensor)});
    return;
  }

  node.domain = message.domain;
  for (const Opsets* opsets : {&model_.metadata.opsets, &scope.context.opsets}) {
    if (const auto found = opsets->find(node.domain); found != opsets->end()) {
      node.opset = found->second;
    }
  }
  scope.graph.nodes.push_back(std::move(node));
}

// Gives nothing for a reference to an attribute that the function's caller left out.
std::optional<Attribute> GraphReader::read_attribute(std::string_view bytes, Scope& scope) {
  Attribute attribute;
  AttributeValue& value = attribute.value;
  AttributeKind kind{};
  std::string_view reference;
  for (Message message = open_message(bytes); message.next();) {
    switch (message.tag_and_type()) {
      case delimited(1): attribute.name = get_bytes(message); break;
      case fixed32(2): value = message.get_float(); break;
      case varint(3): value = message.get_int64(); break;
      case delimited(4): value = std::string(get_bytes(message)); break;
      case delimited(5): value = tensors_.read(get_bytes(message)).tensor; break;
      case delimited(6): value = read_subgraph(get_bytes(message), scope); break;
      case fixed32(7):
      case delimited(7): append_numbers(message, list_in<float>(value)); break;
      case varint(8):
      case delimited(8): append_numbers(message, list_in<Index>(value)); break;
      case delimited(9): list_in<std::string>(value).emplace_back(get_bytes(message)); break;
      case varint(20): kind = static_cast<AttributeKind>(message.get_int64()); break;
      case delimited(21): reference = get_bytes(message); break;
      case delimited(22): value = tensors_.read_sparse(get_bytes(message)).tensor; break;
      default: message.skip();
    }
  }
  if (reference.empty()) {
    if (std::holds_alternative<std::monostate>(value)) value = empty_value(kind);
    return attribute;
  }
  const auto given = scope.context.attributes.find(reference);
  if (given == scope.context.attributes.end()) return std::nullopt;
  const auto* body = std::get_if<Subgraph>(&given->second);
  if (body != nullptr && !body->captured.empty()) {
    fail(ErrorCode::unsupported, "a graph passed to a function cannot read outer values");
  }
  expansion_.add_attribute(given->second, scope.depth);
  return Attribute{attribute.name, given->second};
}

void GraphReader::inline_call(const FunctionMessage& function, GraphNode& call, Scope& caller) {
  if (call.inputs.size() > function.inputs.size() ||
      call.outputs.size() > function.outputs.size()) {
    fail(ErrorCode::invalid_model, "the call has more inputs or outputs than the function");
  }
  Context context{function.opsets, expansion_, call.info.name + '/'};
  for (auto& [name, value] : call.attributes) context.attributes.emplace(name, std::move(value));
  Scope scope{caller.graph, context, caller.depth + 1};
  for (const std::string_view bytes : function.default_attributes) {
    // The caller's own are there already, and so win.
    if (std::optional attribute = read_attribute(bytes, scope)) {
      context.attributes.emplace(attribute->name, std::move(attribute->value));
    }
  }
  call.inputs.resize(function.inputs.size(), omitted);
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    scope.names[function.inputs[i]] = call.inputs[i];
  }
  read_nodes(function.nodes, scope);
  expansion_.add_nodes(call.outputs.size(), caller.depth);
  expansion_.add_copy(call.outputs.size() * call.info.name.size());
  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    if (call.outputs[i] == omitted) continue;
    GraphNode& link = caller.graph.nodes.emplace_back();
    link.info = {call.info.name, "Identity"};
    link.inputs = {scope.resolve(function.outputs[i])};
    link.outputs = {call.outputs[i]};
  }
}

}  // namespace falconet::onnx
