#include "tflite/graph_reader.h"

#include <algorithm>
#include <array>

#include "core/element.h"
#include "core/fail.h"
#include "graph/node_error.h"

namespace falconet::tflite {
namespace {

constexpr std::int32_t no_tensor = -1;

void add_quantization(GraphNode& node, const TensorInfo& tensor) {
  if (!tensor.quantization) return;
  node.attributes.push_back({"scales", tensor.quantization->scales});
  node.attributes.push_back({"zero_points", tensor.quantization->zero_points});
  node.attributes.push_back({"quantized_axis", tensor.quantization->axis});
}

void add_type(GraphNode& node, const TensorInfo& tensor) {
  if (tensor.unsupported.empty()) node.attributes.push_back({"dtype", tensor.element_type});
}

// The input that an operator of this role looks up rows of.
std::optional<std::size_t> table_input(Role role) {
  if (role == Role::table) return 0;
  return role == Role::lookup ? std::optional<std::size_t>(1) : std::nullopt;
}

}  // namespace

GraphReader::GraphReader(OpenFile& file, Index subgraph, GraphWriter& writer,
                         std::vector<std::string>& unsupported, int depth)
    : file_(file),
      writer_(writer),
      unsupported_(unsupported),
      depth_(depth),
      subgraph_(
          file.model[ModelTable::subgraphs].at(static_cast<std::size_t>(subgraph), "subgraph")) {
  file.buffer.expansion.add_nodes(1, depth);
}

std::vector<NameId> GraphReader::read(std::span<const NameId> inputs) {
  const Integers declared = subgraph_[SubgraphTable::inputs];
  if (declared.size() != inputs.size()) {
    fail(ErrorCode::invalid_model, "a subgraph has {} inputs, but is given {}", declared.size(),
         inputs.size());
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) define(declared[i], inputs[i]);
  const Tables operators = subgraph_[SubgraphTable::operators];
  for (std::size_t i = 0; i < operators.size(); ++i) add_operator(operators.at(i, "operator"));
  std::vector<NameId> outputs;
  for (const std::int32_t tensor : subgraph_[SubgraphTable::outputs]) {
    outputs.push_back(stored(tensor));
  }
  return outputs;
}

GraphReader::Entry& GraphReader::entry_of(std::int32_t tensor) {
  if (const auto known = entries_.find(tensor); known != entries_.end()) return known->second;
  file_.buffer.expansion.add_copy(sizeof(Entry));
  const auto number = static_cast<std::uint32_t>(tensor);
  const Table table = subgraph_[SubgraphTable::tensors].at(number, "tensor");
  return entries_.emplace(tensor, Entry{describe_tensor(table, number)}).first->second;
}

void GraphReader::note_unsupported(const TensorInfo& tensor) {
  constexpr std::size_t most_noted = 16;
  if (tensor.unsupported.empty() || unsupported_.size() == most_noted) return;
  std::string text = message("tensor {}: {}", quote(tensor.name), tensor.unsupported);
  if (std::ranges::count(unsupported_, text) == 0) unsupported_.push_back(std::move(text));
}

NameId GraphReader::stored(std::int32_t tensor) {
  Entry& entry = entry_of(tensor);
  note_unsupported(entry.info);
  if (entry.stored != omitted) return entry.stored;
  std::optional<StoredTensor> elements;
  try {
    elements = entry.info.unsupported.empty() ? file_.elements_of(entry.info)
                                              : StoredTensor{{DType::f32, {0}}};
  } catch (const Error& error) {
    fail(error.code(), "tensor {}: {}", quote(entry.info.name), error.what());
  }
  if (!elements) {
    fail(ErrorCode::invalid_model, "nothing computes the tensor {} before it is read",
         quote(entry.info.name));
  }
  entry.stored = writer_.define(entry.info.name);
  writer_.graph.initializers.push_back({entry.stored, *std::move(elements)});
  return entry.stored;
}

NameId GraphReader::real(std::int32_t tensor) {
  Entry& entry = entry_of(tensor);
  if (!entry.info.quantization) return stored(tensor);
  if (entry.real == omitted) {
    GraphNode node = node_of_type("DEQUANTIZE");
    node.inputs = {stored(tensor)};
    add_quantization(node, entry.info);
    entry.real = writer_.add_with_one_output(std::move(node), entry.info.name + ":dequantized");
  }
  return entry.real;
}

void GraphReader::define(std::int32_t tensor, NameId value) {
  Entry& entry = entry_of(tensor);
  if (entry.stored != omitted) {
    fail(ErrorCode::invalid_model, "the tensor {} is defined twice", quote(entry.info.name));
  }
  note_unsupported(entry.info);
  entry.stored = value;
}

void GraphReader::add_operator(const Table& entry) {
  const Integers inputs = entry[OperatorTable::inputs];
  const Integers outputs = entry[OperatorTable::outputs];
  NodeInfo place{outputs.empty() ? "" : info(outputs[0]).name, "an operator"};
  try {
    BareNode bare = read_operator(file_.model, entry);
    place.op_type = bare.node.info.op_type;
    const bool reads_complex =
        !inputs.empty() && inputs[0] != no_tensor && entry_of(inputs[0]).imaginary != omitted;
    const bool is_complex =
        bare.role == Role::to_complex ||
        (reads_complex && (bare.role == Role::moves || bare.role == Role::from_complex));
    if (is_complex && outputs.size() == 1) {
      add_complex_node(std::move(bare), inputs, outputs[0]);
    } else if (bare.role == Role::branch || bare.role == Role::loop ||
               bare.role == Role::composite) {
      add_control_flow(bare, inputs, outputs);
    } else {
      add_node(std::move(bare), inputs, outputs);
    }
  } catch (const Error& error) {
    fail_at_node(place, error);
  }
}

// Some files give a scale to only one side of an operator that moves bytes.
bool GraphReader::computes_on_integers(Role role, const Integers& inputs, const Integers& outputs) {
  const auto is_plain_byte = [&](std::int32_t tensor) {
    return is_byte(info(tensor).dtype()) && !info(tensor).quantization;
  };
  const auto is_real = [&](std::int32_t tensor) {
    return tensor != no_tensor && (info(tensor).quantization || is_float(info(tensor).dtype()));
  };
  return role == Role::cast || std::ranges::any_of(outputs, is_plain_byte) ||
         std::ranges::none_of(inputs, is_real);
}

void GraphReader::add_node(BareNode bare, const Integers& inputs, const Integers& outputs) {
  auto& [node, role] = bare;
  const bool on_integers = computes_on_integers(role, inputs, outputs);
  for (const std::int32_t tensor : inputs) {
    // A variable is the first state of a recurrent layer, which is zero in each run.
    if (tensor == no_tensor || info(tensor).table[TensorTable::is_variable] != 0) {
      node.inputs.push_back(omitted);
    } else if (!on_integers && node.inputs.size() == table_input(role)) {
      add_quantization(node, info(tensor));
      node.inputs.push_back(stored(tensor));
    } else {
      node.inputs.push_back(on_integers ? stored(tensor) : real(tensor));
    }
  }

  if (!outputs.empty()) {
    const TensorInfo& result = info(outputs.back());
    if (role == Role::typed || role == Role::cast || role == Role::quantize) add_type(node, result);
    if (role == Role::quantize) add_quantization(node, result);
    if (role == Role::gemm && inputs.size() > 1 && inputs[1] != no_tensor &&
        info(inputs[1]).quantization && is_float(result.dtype())) {
      node.attributes.push_back({"dynamic_range", Index{1}});
    }
  }

  const auto needs_rounding = [&](std::int32_t tensor) {
    return info(tensor).quantization && !on_integers && bare.role != Role::quantize;
  };
  std::vector<std::string> names;
  for (const std::int32_t tensor : outputs) {
    names.push_back(info(tensor).name + (needs_rounding(tensor) ? ":real" : ""));
  }
  const std::vector results = writer_.add(std::move(node), names);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    define(outputs[i], needs_rounding(outputs[i]) ? quantize(results[i], outputs[i]) : results[i]);
  }
}

NameId GraphReader::quantize(NameId value, std::int32_t tensor) {
  GraphNode node = node_of_type("QUANTIZE");
  node.inputs = {value};
  add_quantization(node, info(tensor));
  add_type(node, info(tensor));
  return writer_.add_with_one_output(std::move(node), info(tensor).name);
}

// A complex tensor is a pair of values, which only these operators take.
void GraphReader::add_complex_node(BareNode bare, const Integers& inputs, std::int32_t output) {
  GraphNode& node = bare.node;
  for (const std::int32_t tensor : inputs) {
    const bool is_pair = node.inputs.empty() && bare.role != Role::to_complex;
    node.inputs.push_back(is_pair ? entry_of(tensor).stored : real(tensor));
  }
  Entry& result = entry_of(output);
  const std::array names = {result.info.name, result.info.name + ":imaginary"};
  if (bare.role == Role::from_complex) {
    node.inputs.push_back(entry_of(inputs[0]).imaginary);
    return define(output, writer_.add_with_one_output(std::move(node), names[0]));
  }
  if (result.stored != omitted || !result.info.is_complex()) {
    fail(ErrorCode::invalid_model, "its output must be a new tensor of complex64");
  }
  if (bare.role == Role::to_complex) {
    const std::vector parts = writer_.add(std::move(node), names);
    result.stored = parts[0];
    result.imaginary = parts[1];
  } else {
    result.stored = writer_.add_with_one_output(node, names[0]);
    node.inputs[0] = entry_of(inputs[0]).imaginary;
    result.imaginary = writer_.add_with_one_output(std::move(node), names[1]);
  }
}

}  // namespace falconet::tflite
