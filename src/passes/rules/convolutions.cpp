// Rules that let a convolution do the padding or reordering around it, or take a faster form.
#include <algorithm>

#include "passes/rules/rules.h"

namespace falconet {
namespace {

// Moves one border of zeros from the convolution's input into its padding, if there is one.
bool absorb_border(Rewriter& rewriter, Step& conv) {
  const Step* concat = rewriter.producer_if<Concat>(conv.inputs[0]);
  if (concat == nullptr || concat->as<Concat>()->axis < 2) return false;
  const Builder& b = rewriter.builder();
  const Index axis = concat->as<Concat>()->axis;

  WindowAxis& window = std::get<Conv>(conv.primitive).window.at(static_cast<std::size_t>(axis - 2));
  WindowAxis widened = window;
  std::optional<ValueId> image;
  for (const ValueId part : concat->inputs) {
    if (b.uniform_value(b.value(part)) == 0.0) {
      (image ? widened.pad_after : widened.pad_before) += b.value(part).shape[axis];
    } else if (std::exchange(image, part)) {
      return false;
    }
  }
  if (!image) return false;
  window = widened;
  conv.inputs[0] = *image;
  conv.absorb_nodes(*concat);
  return true;
}

// Zeros concatenated around the input become padding. That would be wrong for a pool: a zero can
// win a maximum, and counts in an average.
std::optional<Value> fold_padding(Rewriter& rewriter, const Step& step) {
  if (step.as<Conv>()->transposed || !rewriter.producer_if<Concat>(step.inputs[0])) {
    return std::nullopt;
  }
  Step padded = step;
  while (absorb_border(rewriter, padded)) {
  }
  if (padded.inputs[0] == step.inputs[0]) return std::nullopt;
  return rewriter.emit_again(std::move(padded));
}

// All the slices that lead to a value, as one.
struct Sampled {
  ValueId source;
  AxisList starts = AxisList::filled(4, 0);
  AxisList steps = AxisList::filled(4, 1);
};

Sampled trace_slices(const Rewriter& rewriter, ValueId value) {
  Sampled sampled{value};
  while (const Step* step = rewriter.producer_if<Slice>(sampled.source)) {
    const Slice& slice = *step->as<Slice>();
    for (int axis = 0; axis < 4; ++axis) {
      sampled.starts[axis] = slice.starts[axis] + sampled.starts[axis] * slice.steps[axis];
      sampled.steps[axis] *= slice.steps[axis];
    }
    sampled.source = step->inputs[0];
  }
  return sampled;
}

// An image cut into squares of `side`. For each pixel of a square, the part that holds it.
struct SpaceToDepth {
  ValueId image;
  Index side;
  std::vector<Index> parts;
};

std::optional<SpaceToDepth> find_space_to_depth(const Rewriter& rewriter, const Step& concat) {
  constexpr Index most_image_channels = 4;  // With more, the stacked form may take Winograd.
  const Program& program = rewriter.program();
  const Sampled first = trace_slices(rewriter, concat.inputs[0]);
  const Index side = first.steps[2];
  const Shape& whole = program.shape(first.source);
  if (side < 2 || side > std::ssize(concat.inputs) || side * side != std::ssize(concat.inputs) ||
      whole[1] > most_image_channels || whole[2] % side != 0 || whole[3] % side != 0) {
    return std::nullopt;
  }
  const Shape part_shape = {whole[0], whole[1], whole[2] / side, whole[3] / side};
  SpaceToDepth found{first.source, side, std::vector<Index>(concat.inputs.size(), -1)};
  for (Index number = 0; const ValueId part : concat.inputs) {
    const auto [source, starts, steps] = trace_slices(rewriter, part);
    if (source != first.source || program.shape(part) != part_shape ||
        steps != AxisList{1, 1, side, side}) {
      return std::nullopt;
    }
    found.parts.at(static_cast<std::size_t>(starts[2] * side + starts[3])) = number++;
  }
  if (std::ranges::count(found.parts, -1) > 0) return std::nullopt;
  return found;
}

// A convolution of an image's interleaved slices, stacked as channels, reads the image itself with
// a larger kernel. YOLOX and the first YOLOv5 begin so, and those slices copy one element at a
// time.
std::optional<Value> fold_space_to_depth(Rewriter& rewriter, const Step& step) {
  Conv conv = *step.as<Conv>();
  const Step* concat = rewriter.producer_if<Concat>(step.inputs[0]);
  if (concat == nullptr || concat->as<Concat>()->axis != 1 || conv.transposed || conv.groups != 1 ||
      conv.window[0].dilation != 1 || conv.window[1].dilation != 1) {
    return std::nullopt;
  }
  const std::optional found = find_space_to_depth(rewriter, *concat);
  if (!found) return std::nullopt;

  const Index side = found->side;
  for (WindowAxis& axis : conv.window) {
    for (Index* size : {&axis.taps, &axis.stride, &axis.pad_before, &axis.pad_after}) *size *= side;
  }
  Builder& b = rewriter.builder();
  const Value image = b.value(found->image);
  const Value weights = b.value(step.inputs[1]);
  const Index channels = image.shape[1];
  ValueList in_order;
  for (const Index part : found->parts) {
    in_order.push_back(b.slice(weights, 1, part * channels, channels));
  }
  const Shape& shape = weights.shape;
  const Value apart =
      b.reshape(b.concat(in_order, 1), {shape[0], side, side, channels, shape[2], shape[3]});
  const Value filter = b.reshape(b.permute(apart, {0, 3, 4, 1, 5, 2}),
                                 {shape[0], channels, shape[2] * side, shape[3] * side});
  const Shape output = b.value(step.outputs[0]).shape;
  return b.conv(image, filter, b.value(step.inputs[2]), conv, {output[2], output[3]});
}

// A transposed convolution whose windows just touch becomes a pointwise one and a pixel shuffle.
// Segmentation networks end in such a layer with one channel, which would fill one lane of a
// vector.
std::optional<Value> deconvolve_by_pixel_shuffle(Rewriter& rewriter, const Step& step) {
  constexpr Index most_channels = 4;  // More fill their vectors well enough without the shuffle.
  const Conv& conv = *step.as<Conv>();
  Builder& b = rewriter.builder();
  const Value x = b.value(step.inputs[0]);
  const Shape shape = b.value(step.outputs[0]).shape;
  const auto windows_touch = [&](const WindowAxis& window, Index axis) {
    return window.taps == window.stride && window.dilation == 1 && window.pad_before == 0 &&
           shape[axis] == x.shape[axis] * window.stride;
  };
  if (!conv.transposed || conv.groups != 1 || !conv.epilogue.empty() || shape[1] > most_channels ||
      !windows_touch(conv.window[0], 2) || !windows_touch(conv.window[1], 3)) {
    return std::nullopt;
  }
  const Index down = conv.window[0].taps;
  const Index across = conv.window[1].taps;
  const Index outputs = down * across * shape[1];
  const Value weights = b.permute(b.value(step.inputs[1]), {2, 3, 0, 1});
  const Value bias = b.broadcast(b.value(step.inputs[2]), {down * across, shape[1]});
  const Value y =
      b.conv(x, b.reshape(weights, {outputs, x.shape[1], 1, 1}), b.reshape(bias, {outputs}),
             {.exact = conv.exact}, {x.shape[2], x.shape[3]});
  const Value apart = b.reshape(y, {shape[0], down, across, shape[1], x.shape[2], x.shape[3]});
  return b.reshape(b.permute(apart, {0, 3, 4, 1, 5, 2}), shape);
}

}  // namespace

std::span<const Rule> convolution_rules() {
  static constexpr Rule table[] = {
      {"fold_padding", kinds<Conv>, fold_padding},
      {"fold_space_to_depth", kinds<Conv>, fold_space_to_depth},
      // Late, since no scale could be folded into the weights through the shuffle.
      {"deconvolve_by_pixel_shuffle", kinds<Conv>, deconvolve_by_pixel_shuffle, Phase::fuse},
  };
  return table;
}

}  // namespace falconet
