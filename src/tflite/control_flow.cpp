// IF and WHILE become ONNX's If and Loop, which the runtime drives. A composite is inlined.
#include "core/fail.h"
#include "tflite/graph_reader.h"

namespace falconet::tflite {
namespace {

void add_outputs(Graph& graph, std::span<const NameId> values) {
  for (const NameId value : values) {
    graph.outputs.push_back(value);
    graph.declared_outputs.push_back({graph.names[value]});
  }
}

}  // namespace

void GraphReader::add_control_flow(const BareNode& bare, const Integers& inputs,
                                   const Integers& outputs) {
  const auto subgraph = [&](std::size_t number) {
    return std::get<Index>(bare.node.attributes[number].value);
  };
  std::vector<NameId> values;
  for (const std::int32_t tensor : inputs) values.push_back(stored(tensor));
  std::vector<std::string> names;
  for (const std::int32_t tensor : outputs) names.push_back(info(tensor).name);

  std::vector<NameId> results;
  if (bare.role == Role::composite) {
    results = call(subgraph(0), writer_, values);
  } else if (bare.role == Role::branch) {
    if (values.empty()) fail(ErrorCode::invalid_model, "it has no condition");
    GraphNode node = onnx_node("If", {values[0]});
    const std::span arguments = std::span(values).subspan(1);
    node.attributes.push_back({"then_branch", read_branch(subgraph(0), arguments)});
    node.attributes.push_back({"else_branch", read_branch(subgraph(1), arguments)});
    results = writer_.add(std::move(node), names);
  } else {
    GraphNode node = onnx_node("Loop", {omitted, read_condition(subgraph(0), writer_, values)});
    node.inputs.insert(node.inputs.end(), values.begin(), values.end());
    node.attributes.push_back({"body", read_loop_body(subgraph(0), subgraph(1), values.size())});
    results = writer_.add(std::move(node), names);
  }
  if (results.size() != outputs.size()) {
    fail(ErrorCode::invalid_model, "it has {} outputs, but its subgraph has {}", outputs.size(),
         results.size());
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) define(outputs[i], results[i]);
}

std::vector<NameId> GraphReader::call(Index subgraph, GraphWriter& writer,
                                      std::span<const NameId> inputs) {
  return GraphReader(file_, subgraph, writer, unsupported_, depth_ + 1).read(inputs);
}

Subgraph GraphReader::read_branch(Index subgraph, std::span<const NameId> inputs) {
  const auto graph = std::make_shared<Graph>();
  GraphWriter writer(*graph, file_.buffer.expansion);
  for (const NameId input : inputs) {
    graph->captures.push_back(writer.define(writer_.graph.names[input]));
  }
  add_outputs(*graph, call(subgraph, writer, graph->captures));
  return {graph, {inputs.begin(), inputs.end()}};
}

NameId GraphReader::read_condition(Index subgraph, GraphWriter& writer,
                                   std::span<const NameId> inputs) {
  const std::vector results = call(subgraph, writer, inputs);
  if (results.size() != 1) fail(ErrorCode::invalid_model, "its condition must have one output");
  return results[0];
}

// A Loop's body also computes the condition for the next round.
Subgraph GraphReader::read_loop_body(Index condition, Index body, std::size_t carried) {
  const auto graph = std::make_shared<Graph>();
  GraphWriter writer(*graph, file_.buffer.expansion);
  graph->inputs = {writer.define("iteration"), writer.define("condition")};
  for (std::size_t i = 0; i < carried; ++i) graph->inputs.push_back(writer.define("carried"));
  const std::vector results = call(body, writer, std::span(graph->inputs).subspan(2));
  add_outputs(*graph, {{read_condition(condition, writer, results)}});
  add_outputs(*graph, results);
  return {graph, {}};
}

}  // namespace falconet::tflite
