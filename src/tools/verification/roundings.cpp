#include "tools/verification/roundings.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "tools/edit/cleanup.h"
#include "tools/edit/name_generator.h"
#include "tools/edit/use_def.h"

namespace falconet::tools {
namespace {

constexpr Index onnx_float16 = 10;
constexpr Index onnx_bfloat16 = 16;

// The errors of separate nodes add up in squares. This allows for layers that amplify them.
constexpr double error_growth = 4;

// The seeds of one draw. Most are written as floats, which hold whole numbers up to 2^24.
constexpr int seeds_per_draw = 1 << 18;

// Such a node may round its activations to int8, and not every device does.
bool may_round_activations(const NodeProto& node) {
  return (node.op_type == "MatMulNBits" || node.op_type == "QMoE") &&
         node.integer("accuracy_level", 0) == 4;
}

// For a quantization or a random choice, a float input that scales what is rounded.
std::optional<std::size_t> dithered_input(const NodeProto& node) {
  const std::string& op_type = node.op_type;
  if (op_type.starts_with("DynamicQuantize") || op_type == "QLinearConcat" ||
      may_round_activations(node) || is_one_of(node, {"Bernoulli", "Multinomial"})) {
    return 0;
  }
  if (op_type == "QLinearWhere") return 2;
  if (op_type == "QuantizeLinear" || op_type == "QGemm" || op_type.starts_with("QLinear")) return 1;
  return std::nullopt;
}

// float32 for a node that is no Cast to a 16-bit float.
DType cast_target(const NodeProto& node) {
  const Index target = node.is("Cast") ? node.integer("to", 0) : 0;
  return target == onnx_float16 ? DType::f16 : target == onnx_bfloat16 ? DType::bf16 : DType::f32;
}

std::unordered_set<std::string> constants_of(Document document) {
  normalize(document);
  std::unordered_set<std::string> names;
  for_each_graph(document.graph, [&](const GraphProto& graph) {
    for (const TensorProto& tensor : graph.initializers) names.insert(tensor.name);
  });
  return names;
}

bool rounds_weights(const NodeProto& node, const std::unordered_set<std::string>& constants) {
  return !draws_random_numbers(node) && std::ranges::all_of(all_inputs_of(node), [&](auto& name) {
    return constants.contains(name);
  });
}

}  // namespace

Names rounded_values(const Document& document) {
  const std::unordered_set constants = constants_of(document);
  Names names;
  for (const NodeProto& node : document.graph.nodes) {
    const bool rounds = dithered_input(node) || cast_target(node) != DType::f32;
    if (!rounds || rounds_weights(node, constants)) continue;
    std::ranges::remove_copy(node.outputs, std::back_inserter(names), "");
  }
  return names;
}

Renaming cut_at(GraphProto& graph, const Values& values) {
  NameGenerator name_generator(graph);
  Renaming results;
  for (NodeProto& node : graph.nodes) {
    for (std::string& output : node.outputs) {
      const auto found = values.find(output);
      if (found == values.end()) continue;
      graph.inputs.emplace_back(output).set_type({found->second.dtype(), found->second.shape()});
      output = results[found->first] = name_generator.fresh(message("{}_recomputed", output));
    }
  }
  return results;
}

bool add_dither(Document& document, double amplitude, int draw) {
  const std::unordered_set constants = constants_of(document);
  NameGenerator name_generator(document.graph);
  int count = 0;
  for_each_node_list(document, [&](std::vector<NodeProto>& nodes) {
    for (NodeProto& node : std::exchange(nodes, {})) {
      const std::optional number = dithered_input(node);
      if (number && node.has_input(*number) && !rounds_weights(node, constants)) {
        std::string& input = node.inputs[*number];
        const std::string factors = name_generator.fresh(message("dither_{}", ++count));
        NodeProto& source = nodes.emplace_back(NodeProto{"RandomUniformLike", {input}, {factors}});
        source.set_real("low", static_cast<float>(1 - amplitude));
        source.set_real("high", static_cast<float>(1 + amplitude));
        // Counted down, to stay clear of those of `reseed`.
        set_seed(source, (draw + 1) * seeds_per_draw - count);
        nodes.push_back({"Mul", {input, factors}, {name_generator.fresh(factors + "_applied")}});
        input = nodes.back().outputs.front();
      }
      if (may_round_activations(node) && draw % 2 == 1) node.set_integer("accuracy_level", 0);
      nodes.push_back(std::move(node));
    }
  });
  return count > 0;
}

bool reseed(Document& document, int draw) {
  int count = 0;
  for_each_node_list(document, [&](std::vector<NodeProto>& nodes) {
    for (NodeProto& node : nodes) {
      if (draws_random_numbers(node)) set_seed(node, draw * seeds_per_draw + ++count);
    }
  });
  return count > 0;
}

double rounding_error(DType dtype) {
  return dtype == DType::f16 ? 0x1p-10 : dtype == DType::bf16 ? 0x1p-7 : 0;
}

double accumulated_rounding_error(Document document, const Model& model) {
  DType coarsest = DType::f32;
  const auto meet = [&](DType dtype) {
    if (rounding_error(dtype) > rounding_error(coarsest)) coarsest = dtype;
  };
  for (const ValueInfo& input : model.inputs()) meet(input.dtype);
  for (const ValueInfo& output : model.outputs()) meet(output.dtype);
  const UseDef use_def(document.graph);
  double node_count = 0;
  for_each_node_list(document, [&](const std::vector<NodeProto>& nodes) {
    for (const NodeProto& node : nodes) {
      ++node_count;
      meet(cast_target(node));
      if (node.is("Cast")) continue;  // Weights that are only stored narrow.
      for (const std::string& input : node.inputs) {
        if (const StoredTensor* weights = use_def.constant(input)) meet(weights->type.dtype);
      }
    }
  });
  return std::min(error_growth * rounding_error(coarsest) * std::sqrt(node_count),
                  default_tolerance(coarsest == DType::bf16 ? Precision::bf16 : Precision::fp16));
}

}  // namespace falconet::tools
