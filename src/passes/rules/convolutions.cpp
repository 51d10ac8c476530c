// Rules that let a convolution do the padding or reordering around it, or take a faster form.
#include <algorithm>

#include "ir/idioms.h"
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

// Drops the outer taps that read nothing but padding, as with a dilation wider than the image.
// Other sizes would need other weights, so they must be fixed. Groups have kernels for whole
// windows.
std::optional<Value> drop_idle_taps(Rewriter& rewriter, const Step& step) {
  Conv conv = *step.as<Conv>();
  if (conv.transposed || conv.groups > 1 || !rewriter.program().sizes_are_fixed)
    return std::nullopt;
  Builder& b = rewriter.builder();
  const Shape input = b.value(step.inputs[0]).shape;
  const Shape output = b.value(step.outputs[0]).shape;
  Value weights = b.value(step.inputs[1]);
  for (Index axis = 2; WindowAxis & window : conv.window) {
    const Index last_start = (output[axis] - 1) * window.stride - window.pad_before;
    const Index first = std::max<Index>(divide_up(-last_start, window.dilation), 0);
    const Index end =
        std::min(divide_up(input[axis] + window.pad_before, window.dilation), window.taps);
    const Index before = first * window.dilation;
    const Index after = (window.taps - end) * window.dilation;
    if (first < end && before <= window.pad_before && after <= window.pad_after) {
      window = {end - first, window.stride, end - first > 1 ? window.dilation : 1,
                window.pad_before - before, window.pad_after - after};
      weights = b.slice(weights, axis, first, end - first);
    }
    ++axis;
  }
  if (weights.id == step.inputs[1]) return std::nullopt;
  Step trimmed = step;
  trimmed.primitive = conv;
  trimmed.inputs[1] = weights.id;
  return rewriter.emit_again(std::move(trimmed));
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

// A convolution to very few channels would fill a lane or two of each vector. Segmentation networks
// and vocoders end in one. With its taps as channels it is a pointwise layer, whose results are
// then added up where they overlap. If the windows just touch, that is a pixel shuffle.
std::optional<Value> make_taps_channels(Rewriter& rewriter, const Step& step) {
  // With more outputs or fewer inputs, adding up would cost more than the fuller vectors save.
  constexpr Index most_transposed_outputs = 4;
  constexpr Index most_outputs = 2;
  constexpr Index least_inputs = 8;
  Conv conv = *step.as<Conv>();
  Builder& b = rewriter.builder();
  const Value x = b.value(step.inputs[0]);
  const Shape shape = b.value(step.outputs[0]).shape;
  auto& [down, across] = conv.window;
  const Index taps = down.taps * across.taps;
  const bool touches = down.taps == down.stride && across.taps == across.stride;
  const bool gains =
      conv.transposed
          ? shape[1] <= most_transposed_outputs && (touches || x.shape[1] >= least_inputs)
          : shape[1] <= most_outputs && x.shape[1] >= least_inputs * shape[1] && down.stride == 1 &&
                across.stride == 1 && taps * shape[1] <= x.shape[1];
  if (!gains || taps == 1 || conv.groups != 1 || !conv.epilogue.empty()) return std::nullopt;

  Value weights = b.value(step.inputs[1]);
  if (!conv.transposed) {  // It is a transposed one with its taps reversed.
    weights = reverse(b, reverse(b, weights, 2), 3);
    for (WindowAxis& axis : conv.window) axis.pad_before = axis.span() - 1 - axis.pad_before;
  }
  weights = b.reshape(b.permute(weights, {2, 3, 0, 1}), {taps * shape[1], x.shape[1], 1, 1});
  // Where each output is one tap's product, that can bring the bias along.
  const auto covers_once = [&](const WindowAxis& window, Index axis) {
    return window.dilation == 1 && window.pad_before >= 0 &&
           shape[axis] + window.pad_before <= x.shape[axis] * window.stride;
  };
  const Value bias = b.value(step.inputs[2]);
  std::optional<Value> early_bias;
  if (touches && covers_once(down, 2) && covers_once(across, 3)) {
    early_bias = b.reshape(b.broadcast(bias, {taps, shape[1]}), {taps * shape[1]});
  }
  const Value products =
      b.conv(x, weights, early_bias, {.exact = conv.exact}, {x.shape[2], x.shape[3]});
  // As [N,H,taps,W,taps,M].
  Value y =
      b.permute(split_axis(b, products, 1, {down.taps, across.taps, shape[1]}), {0, 4, 1, 5, 2, 3});
  y = overlap_add(b, overlap_add(b, y, 3, across, shape[3]), 1, down, shape[2]);
  y = move_axis(b, y, -1, 1);
  if (early_bias) return y;
  y = b.add(y, along_axis(b, bias, 1, 4));
  return rewriter.emitted_steps_are_supported() ? std::optional(y) : std::nullopt;
}

}  // namespace

std::span<const Rule> convolution_rules() {
  static constexpr Rule table[] = {
      {"fold_padding", kinds<Conv>, fold_padding},
      {"drop_idle_taps", kinds<Conv>, drop_idle_taps},
      {"fold_space_to_depth", kinds<Conv>, fold_space_to_depth},
      {"make_taps_channels", kinds<Conv>, make_taps_channels},
  };
  return table;
}

}  // namespace falconet
