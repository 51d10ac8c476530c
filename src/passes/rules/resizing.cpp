// A rule that runs a pointwise convolution before an upsampling, on a fraction of the pixels. Both
// are linear, and one mixes only channels and the other only pixels, so their order does not
// matter.
#include <algorithm>

#include "passes/rules/rules.h"

namespace falconet {
namespace {

// The Resample that gives this input of the convolution, if it is better done afterwards.
const Step* find_upsampling(const Rewriter& rewriter, ValueId value, Index outputs) {
  // With fewer channels, or more outputs for each, the resizing would cost what the convolution
  // saves.
  constexpr Index least_channels = 32;
  constexpr Index most_outputs_per_channel = 2;
  const Step* step = rewriter.sole_producer(value);
  if (step == nullptr || !step->is<Resample>()) return nullptr;
  const TensorType& small = rewriter.program().type(step->inputs[0]);
  const TensorType& large = rewriter.program().type(value);
  const Index channels = small.shape[1];
  const bool gains = step->as<Resample>()->axes.front().axis >= 2 && channels >= least_channels &&
                     outputs <= most_outputs_per_channel * channels &&
                     large.count() >= 2 * small.count();
  if (!gains) return nullptr;
  // For one sample, since the batch must not steer how the weights are cut up.
  const Index saved =
      (large.shape[2] * large.shape[3] - small.shape[2] * small.shape[3]) * channels * outputs;
  const bool repays_step =
      !rewriter.program().sizes_are_fixed || saved >= rewriter.backend().traits().step_overhead;
  return repays_step ? step : nullptr;
}

// The input may be a concatenation of several sizes, as in a feature pyramid. Each part that is
// upsampled gets a convolution of its own, and the results are added up.
std::optional<Value> convolve_before_upsampling(Rewriter& rewriter, const Step& step) {
  Builder& b = rewriter.builder();
  const Value weights = b.value(step.inputs[1]);
  const Shape shape = b.value(step.outputs[0]).shape;
  if (*step.as<Conv>() != Conv{} || !b.is_constant(weights)) return std::nullopt;
  const Step* concat = rewriter.sole_producer(step.inputs[0]);
  const bool has_parts = concat != nullptr && concat->primitive == Primitive(Concat{1});
  const ValueIds parts = has_parts ? concat->inputs : ValueIds{step.inputs[0]};
  const auto upsampling = [&](ValueId part) { return find_upsampling(rewriter, part, shape[1]); };
  if (std::ranges::none_of(parts, upsampling)) return std::nullopt;

  std::optional<Value> sum;
  const Value bias = b.value(step.inputs[2]);
  ValueList other_inputs;
  ValueList other_weights;
  for (Index first = 0; const ValueId part : parts) {
    const Value own = b.slice(weights, 1, first, b.value(part).shape[1]);
    first += own.shape[1];
    const Step* resize = upsampling(part);
    if (resize == nullptr) {
      other_inputs.push_back(b.value(part));
      other_weights.push_back(own);
      continue;
    }
    const Value x = b.value(resize->inputs[0]);
    const Value small = b.conv(x, own, {}, {}, {x.shape[2], x.shape[3]});
    const Value term = b.emit(resize->primitive, {small}, {x.dtype, shape});
    sum = sum ? b.add(*sum, term) : term;
    rewriter.absorb_nodes_of(*resize);
  }
  if (other_inputs.empty()) return b.add(sum.value(), b.reshape(bias, {shape[1], 1, 1}));
  return b.add(
      b.conv(b.concat(other_inputs, 1), b.concat(other_weights, 1), bias, {}, {shape[2], shape[3]}),
      sum.value());
}

}  // namespace

std::span<const Rule> resizing_rules() {
  static constexpr Rule table[] = {
      {"convolve_before_upsampling", kinds<Conv>, convolve_before_upsampling},
  };
  return table;
}

}  // namespace falconet
