#include "tools/quantization/calibration.h"

#include <algorithm>
#include <cmath>

namespace falconet::tools {
namespace {

using Intervals = std::map<std::string, Interval>;

// An activation function is tabulated at this many points of its argument's range.
constexpr Index table_points = 1024;
// A change of its result below this many steps counts as none.
constexpr float flat_steps = 0.25F;

// What the nodes that work on integers do with a value.
struct Uses {
  bool only_as_argument = true;
  std::vector<std::size_t> activation_nodes;
  Names activation_results;  ///< Those that are quantized.
};

std::map<std::string, Uses> find_uses(const Network& network) {
  const Selection selection = network.select({});
  std::map<std::string, Uses> uses;
  for (std::size_t number = 0; number < network.size(); ++number) {
    if (!selection[number]) continue;
    const bool is_activation = network.role(number) == Role::activation;
    for (const std::string& operand : network.operands(number)) {
      uses[operand].only_as_argument &= is_activation;
    }
    if (!is_activation) continue;
    uses[network.argument_of(network.node(number).outputs[0])].activation_nodes.push_back(number);
  }
  for (const auto& [name, use] : uses) {
    const auto argument = uses.find(network.argument_of(name));
    if (argument != uses.end() && argument->first != name) {
      argument->second.activation_results.push_back(name);
    }
  }
  return uses;
}

// The model that is just the activation function of one value.
Document activation_model(const std::string& argument, const Uses& uses, const Network& network) {
  Document document{network.document().ir_version, network.document().opsets, {}, {}, {}};
  GraphProto& graph = document.graph;
  graph.inputs.emplace_back(argument).set_type({DType::f32, {table_points}});
  std::unordered_set<std::string> constants;
  for (const std::size_t number : uses.activation_nodes) {
    for (const std::string& input : graph.nodes.emplace_back(network.node(number)).inputs) {
      const StoredTensor* tensor = network.use_def().constant(input);
      if (tensor != nullptr && constants.insert(input).second) {
        graph.initializers.push_back(TensorProto::of(input, *tensor));
      }
    }
  }
  return document;
}

// Trims the ends of the range over which the function hardly changes, such as all below -3 for
// hard-swish. Clipping there costs nothing, and makes the steps finer where they matter.
Interval without_flat_ends(const std::string& argument, const Uses& uses, const Network& network,
                           const Intervals& intervals) {
  const Interval whole = intervals.at(argument);
  const Tensor tensor = Tensor::uninitialized(DType::f32, {table_points});
  const Mapping points = tensor.map<float>();
  for (Index point = 0; point < table_points; ++point) {
    points[point] = std::lerp(whole.lowest, whole.highest, point / (table_points - 1.0F));
  }
  Evaluator evaluator(activation_model(argument, uses, network), uses.activation_results,
                      network.context());

  Index first = table_points - 1;
  Index last = 0;
  for (const auto& [name, results] : evaluator.run({{argument, tensor}})) {
    const Interval kept = intervals.at(name);
    const Mapping values = results.map<const float>();
    const auto is_flat = [&](Index from, Index to) {
      return std::abs(std::clamp(values[from], kept.lowest, kept.highest) -
                      std::clamp(values[to], kept.lowest, kept.highest)) <=
             flat_steps * kept.grid().scale;
    };
    Index low = 0;
    Index high = table_points - 1;
    while (low < high && is_flat(0, low + 1)) ++low;
    while (high > low && is_flat(table_points - 1, high - 1)) --high;
    first = std::min(first, low);
    last = std::max(last, high);
  }
  if (first >= last) return whole;
  return {std::min(points[first], 0.0F), std::max(points[last], 0.0F)};
}

}  // namespace

Calibration calibrate(const Network& network, const Samples& samples, RangeMethod method) {
  const std::map uses = find_uses(network);
  Names names;
  for (const auto& [name, use] : uses) names.push_back(name);

  Calibration calibration;
  std::map<std::string, Histogram> histograms;
  Evaluator evaluator(network.document(), names, network.context());
  calibration.sample_count =
      samples.for_each(Samples::all, "calibrating", [&](const Sample& sample) {
        for (const auto& [name, tensor] : evaluator.run(sample)) {
          const Mapping values = tensor.map<const float>();
          if (histograms[name].add({values.data(), values.size()})) continue;
          fail(ErrorCode::invalid_argument, "the value {} holds NaN or infinity for this sample",
               quote(name));
        }
      });

  const auto is_argument = [](const Uses& use) {
    return use.only_as_argument && !use.activation_results.empty();
  };
  // An activation function's argument is not clipped by `method`: the range of its result decides.
  Intervals intervals;
  for (const auto& [name, use] : uses) {
    intervals[name] = histograms[name].choose(is_argument(use) ? RangeMethod::minmax : method);
  }
  for (const auto& [name, use] : uses) {
    calibration.grids[name] =
        (is_argument(use) ? without_flat_ends(name, use, network, intervals) : intervals[name])
            .grid();
  }
  return calibration;
}

}  // namespace falconet::tools
