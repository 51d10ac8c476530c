// Describes Conv and MatMul steps as ordinary convolutions, and picks the way to run each.
#include "backends/cpu/products/convolution.h"

#include <numeric>

#include "backends/cpu/integers/products.h"
#include "core/fail.h"

namespace falconet::cpu {
namespace {

// Up to this many channels, an image in planes is interleaved a band at a time, in cache.
constexpr Index few_channels = 4;

bool is_integer(const StepContext& context) {
  return integer_epilogue_of(context.step.primitive) != nullptr;
}

// The output, then the other operands of the epilogue or the ending.
std::vector<HostOperand> result_operands(const StepContext& context, Layout layout) {
  std::vector operands = {context.output()};
  const std::size_t first = first_epilogue_input(context.step.primitive);
  for (const ValueId input : std::span(context.step.inputs).subspan(first)) {
    operands.push_back(is_integer(context) ? context.operand(input, layout)
                                           : context.operand_like(input, layout));
  }
  return operands;
}

bool is_depthwise(const Shape& weights, Index groups) {
  return groups > 1 && weights[0] == groups && weights[1] == 1;
}

// A product that treats every pixel alone sees as few and as long lines as all operands allow.
// `strides` are the operands' over `pixels` and then the channels. The input comes last.
Convolution pointwise(std::span<const HostOperand> operands, std::span<const Strides> strides,
                      const Shape& pixels) {
  std::vector<Strides> merged;
  for (const Strides& all : strides) merged.push_back(without(all, pixels.rank()));
  const Shape extents = merge_axes(pixels, merged, 2);
  const Shape samples = sublist(extents, 0, extents.rank() - 2);

  Convolution convolution{.height = extents[samples.rank()], .width = extents.back()};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    merged[i].push_back(strides[i].back());
    convolution.result_operands.emplace_back(operands[i], samples, merged[i]);
  }
  convolution.input = convolution.result_operands.back();
  convolution.result_operands.pop_back();
  convolution.down.input_size = convolution.height;
  convolution.across.input_size = convolution.width;
  return convolution;
}

// Whether each output reads one pixel, and none of them is padding.
bool is_pointwise(const Conv& conv, const Shape& input, const Shape& output) {
  for (std::size_t axis = 0; axis < 2; ++axis) {
    const WindowAxis& window = conv.window.at(axis);
    const auto spatial = static_cast<Index>(axis) + 2;
    if (window.taps != 1 || window.pad_before != 0 ||
        (output[spatial] - 1) * window.stride >= input[spatial]) {
      return false;
    }
  }
  return !conv.transposed;
}

Convolution describe(const Conv& conv, const StepContext& context) {
  const Axes channels_last = {0, 2, 3, 1};
  std::vector<HostOperand> operands = result_operands(context, Layout::channels_last);
  operands.push_back(context.input(0, Layout::channels_last));
  std::vector<Strides> strides;
  strides.reserve(operands.size());
  for (const HostOperand& operand : operands)
    strides.push_back(permuted(operand.strides, channels_last));
  const Shape& input = operands.back().shape;
  const Shape& output = operands.front().shape;
  const auto& [down, across] = conv.window;

  Convolution convolution;
  if (is_pointwise(conv, input, output)) {
    strides.back()[1] *= down.stride;
    strides.back()[2] *= across.stride;
    convolution = pointwise(operands, strides, without(output, 1));
  } else {
    for (std::size_t i = 0; i + 1 < operands.size(); ++i) {
      convolution.result_operands.emplace_back(operands[i], Shape{output[0]}, strides[i]);
    }
    convolution.input = {operands.back(), {output[0]}, strides.back()};
    convolution.filter.taps = {down.taps, across.taps};
    convolution.down = slide_of(down, input[2]);
    convolution.across = slide_of(across, input[3]);
    convolution.height = output[2];
    convolution.width = output[3];
  }
  convolution.groups = conv.groups;
  convolution.group_inputs = input[1] / conv.groups;
  convolution.group_outputs = output[1] / conv.groups;
  return convolution;
}

RoutinePtr make_best(const Convolution& convolution, const StepContext& context) {
  if (is_depthwise(context.program.shape(context.step.inputs[1]), convolution.groups)) {
    return (is_integer(context) ? make_integer_depthwise : make_depthwise)(convolution, context);
  }
  if (is_integer(context)) return make_integer_product(convolution, context);
  if (has_narrow_groups(convolution, context)) return make_depthwise(convolution, context);
  if (RoutinePtr winograd = make_winograd(convolution, context)) return winograd;
  return make_direct(convolution, context);
}

// Along one axis of a transposed convolution, the outputs `phase`, `phase + stride`, ... all use
// the same taps. Taken backward, those taps make an ordinary window.
struct Phase {
  Phase(const Slide& spread, Index phase) {
    const Index period = spread.stride / std::gcd(spread.stride, spread.dilation);
    const auto reach = [&](Index tap) { return phase + spread.pad - tap * spread.dilation; };
    last_tap = spread.taps - 1;
    while (last_tap >= 0 && reach(last_tap) % spread.stride != 0) --last_tap;
    if (last_tap < 0) {
      last_tap = 0;  // No tap lands here. Any one over an empty input leaves just the bias.
      return;
    }
    tap_step = -period;
    slide = {.input_size = spread.input_size,
             .taps = last_tap / period + 1,
             .dilation = spread.dilation * period / spread.stride,
             .pad = -reach(last_tap) / spread.stride};
  }

  Slide slide;
  Index last_tap = 0;
  Index tap_step = 0;
};

class TransposedRoutine final : public Routine {
 public:
  TransposedRoutine(const Convolution& whole, const StepContext& context) {
    const Index line_step = whole.down.stride;
    const Index pixel_step = whole.across.stride;
    for (Index y = 0; y < std::min(line_step, whole.height); ++y) {
      for (Index x = 0; x < std::min(pixel_step, whole.width); ++x) {
        context.compile.deadline.check();
        const Phase down(whole.down, y);
        const Phase across(whole.across, x);
        Convolution part = whole;
        for (Pixels& operand : part.result_operands)
          operand.decimate({0, y, x}, line_step, pixel_step);
        part.filter = {{down.last_tap, across.last_tap},
                       {down.tap_step, across.tap_step},
                       {down.slide.taps, across.slide.taps}};
        part.down = down.slide;
        part.across = across.slide;
        part.height = divide_up(whole.height - y, line_step);
        part.width = divide_up(whole.width - x, pixel_step);
        scratch.cover(phases_.emplace_back(make_best(part, context))->scratch);
      }
    }
    kernel = message("{} in {} phases", phases_.front()->kernel, phases_.size());
  }

  void run(const RunContext& context) const override {
    for (const RoutinePtr& phase : phases_) phase->run(context);
  }

 private:
  std::vector<RoutinePtr> phases_;
};

// A right side that is a constant matrix is a filter. The others are packed as they are used.
RoutinePtr make_matrix_product(const StepContext& context) {
  std::vector<HostOperand> operands = result_operands(context, Layout::rows);
  operands.push_back(context.input(0, Layout::rows));
  std::vector<Strides> strides;
  strides.reserve(operands.size());
  for (const HostOperand& operand : operands) strides.push_back(operand.strides);
  const Shape& output = operands.front().shape;
  const int rank = output.rank();
  const ValueId right_side = context.step.inputs[1];
  const bool is_shared = context.program.shape(right_side).rank() == 2;

  Convolution product;
  if (is_shared && context.program.constant(right_side)) {
    product = pointwise(operands, strides, without(output, rank - 1));
    product.group_inputs = operands.back().shape.back();
    product.group_outputs = output.back();
    if (context.step.is<BlockMatMul>()) return make_block_product(product, context);
    return (is_integer(context) ? make_integer_product : make_direct)(product, context);
  }

  const Shape samples = sublist(output, 0, rank - 2);
  const auto as_pixels = [&](const HostOperand& operand, Strides steps, Index missing_axis) {
    while (steps.rank() < rank) steps.insert(0, 0);
    steps.insert(missing_axis, 0);
    return Pixels(operand, samples, steps);
  };
  for (const HostOperand& operand : std::span(operands).first(operands.size() - 1)) {
    product.result_operands.push_back(as_pixels(operand, operand.strides, rank - 2));
  }
  product.input = as_pixels(operands.back(), strides.back(), rank - 2);
  product.width = output[rank - 2];
  product.group_inputs = operands.back().shape.back();
  product.group_outputs = output.back();
  const HostOperand matrices = context.input(1);
  const Pixels right = as_pixels(matrices, matrices.strides, rank - 1);
  if (RoutinePtr few = make_few_rows(product, right, context)) return few;
  return make_batched(product, right, context);
}

}  // namespace

RoutinePtr make_routine(const Conv& conv, const StepContext& context) {
  const Convolution convolution = describe(conv, context);
  if (conv.transposed) return std::make_unique<TransposedRoutine>(convolution, context);
  return make_best(convolution, context);
}

RoutinePtr make_routine(const MatMul& /*product*/, const StepContext& context) {
  return make_matrix_product(context);
}

RoutinePtr make_routine(const BlockMatMul& /*matmul*/, const StepContext& context) {
  return make_matrix_product(context);
}

RoutinePtr make_routine(const IntegerConv& conv, const StepContext& context) {
  return make_routine(*convolution_of(conv), context);
}

RoutinePtr make_routine(const IntegerMatMul& /*product*/, const StepContext& context) {
  return make_matrix_product(context);
}

bool convolution_is_depthwise(const Program& program, const Step& step) {
  return is_depthwise(program.shape(step.inputs[1]), step.as<Conv>()->groups);
}

Layout convolution_input_layout(const Program& program, const Step& step) {
  const bool stages =
      program.shape(step.inputs[0])[1] <= few_channels && !convolution_is_depthwise(program, step);
  return stages ? Layout::any : Layout::channels_last;
}

bool convolution_suits_bands(const Program& program, const Step& step, const Kernels& kernels,
                             std::size_t cache_bytes) {
  const Conv& conv = *step.as<Conv>();
  const TensorType& weights = program.type(step.inputs[1]);
  const Index least_inputs = conv.groups == 1 ? few_channels : least_winograd_group(kernels);
  const bool may_take_winograd = !conv.exact && weights.shape[1] >= least_inputs &&
                                 conv.window[0].taps == 3 && conv.window[0].stride == 1;
  return program.constant(step.inputs[1]) && weights.bytes() <= cache_bytes / 4 &&
         !may_take_winograd;
}

// The GEMM kernel reads each residual just before it writes the same element. The others go over
// some channels twice.
bool product_may_overwrite(const Program& program, const Step& step, std::size_t input) {
  if (const auto* conv = step.as<Conv>()) {
    const Shape& weights = program.shape(step.inputs[1]);
    if (weights[2] * weights[3] > 1 || is_depthwise(weights, conv->groups)) return false;
  }
  const SplitEpilogue split(step.primitive, [](std::size_t) { return true; });
  return split.rest.empty() && split.residual &&
         *split.residual + first_epilogue_input(step.primitive) - 1 == input;
}

}  // namespace falconet::cpu
