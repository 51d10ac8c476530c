// Turns a narrow transposed convolution whose windows just touch into a pointwise one, with a set
// of channels for each place in the window, and a reordering.
//
// Segmentation networks end in such a layer with one channel, which fills one lane of a vector.
#include <algorithm>

#include "passes/passes.h"
#include "passes/rewriter.h"

namespace falconet {
namespace {

// More fill their vectors well enough, and are not worth the reordering.
constexpr Index most_merged_channels = 4;

bool has_narrow_phases(const Program& program, const Step& step) {
  const auto* conv = step.as<Conv>();
  if (conv == nullptr || !conv->transposed || conv->groups != 1 || !conv->epilogue.empty()) {
    return false;
  }
  const Shape& input = program.shape(step.inputs[0]);
  const Shape& output = program.shape(step.outputs[0]);
  const auto tiles = [&](const WindowAxis& window, Index axis) {
    return window.taps == window.stride && window.dilation == 1 && window.pad_before == 0 &&
           output[axis] == input[axis] * window.stride;
  };
  return output[1] <= most_merged_channels && tiles(conv->window[0], 2) &&
         tiles(conv->window[1], 3);
}

std::optional<Value> merge(Rewriter& rewriter, const Step& step) {
  if (!has_narrow_phases(rewriter.program(), step)) return std::nullopt;
  Builder& b = rewriter.builder();
  const Value x = b.value(step.inputs[0]);
  const Value weights = b.value(step.inputs[1]);
  const Index channels = weights.shape[0];
  const Index down = weights.shape[2];
  const Index across = weights.shape[3];
  const Index merged = down * across * channels;

  const Value filter = b.reshape(b.permute(weights, {2, 3, 0, 1}), {merged, x.shape[1], 1, 1});
  const Value bias = b.broadcast(b.value(step.inputs[2]), {down * across, channels});
  const Conv pointwise{.exact = is_exact(step.primitive)};
  const Value phases =
      b.conv(x, filter, b.reshape(bias, {merged}), pointwise, {x.shape[2], x.shape[3]});
  const Value apart =
      b.reshape(phases, {x.shape[0], down, across, channels, x.shape[2], x.shape[3]});
  return b.reshape(b.permute(apart, {0, 3, 4, 1, 5, 2}), b.value(step.outputs[0]).shape);
}

}  // namespace

void merge_phases(Program& program, const PassContext& context) {
  const auto applies = [&](const Step& step) { return has_narrow_phases(program, step); };
  if (std::ranges::any_of(program.steps, applies)) Rewriter::apply(program, context.build, &merge);
}

}  // namespace falconet
