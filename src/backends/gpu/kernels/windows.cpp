// Depthwise convolution and pooling: a thread takes a slice of channels at a few output pixels.
#include <algorithm>
#include <array>
#include <limits>
#include <set>

#include "backends/gpu/kernels/epilogue.h"
#include "backends/gpu/kernels/expression.h"
#include "backends/gpu/kernels/primitives.h"

namespace falconet::gpu {
namespace {

Operand channels_innermost(const Operand& image) {
  return image.permuted({0, 2, 3, 1});
}

// Larger kernel sizes stay loops, or the code would take seconds to compile.
constexpr Index most_unrolled_taps = 7;
constexpr Index widest_depthwise = 64;

// Neighbouring pixels share their loads, but leave fewer threads.
constexpr std::array<Index, 3> pixel_counts = {1, 2, 4};

Index choose_pixels(const Shape& output, const StepContext& context) {
  const Index busy_threads = context.traits.units * 1024;
  std::size_t usual = context.traits.family == Family::desktop ? 0 : 1;
  if (context.has_static_shapes) {
    const Index slices = element_count(output) / 4;
    usual = slices >= 4 * busy_threads ? 2 : slices >= 2 * busy_threads ? 1 : 0;
  }
  return pixel_counts.at((usual + context.variant) % pixel_counts.size());
}

void loop_over_taps(Writer& writer, std::string_view name, Index taps, FunctionRef<void()> body) {
  if (taps <= most_unrolled_taps) return writer.unrolled(name, taps, body);
  writer.loop(name, "0", writer.size(taps), "1", body);
}

// Where an output's window starts along one axis.
std::string window_start(Writer& writer, std::string_view output, const WindowAxis& axis) {
  return writer.let("int", message("{} * {} - {}", output, writer.size(axis.stride),
                                   writer.size(axis.pad_before)));
}

// Adds one row of taps to the sums. Each input column is loaded once.
void add_row(Writer& writer, const WindowAxis& across, Index pixels,
             FunctionRef<std::string(Index column)> read_input,
             FunctionRef<std::string(Index tap)> read_weight) {
  std::set<Index> loaded;
  for (Index tap = 0; tap < across.taps; ++tap) {
    const std::string weight = writer.let("float4", read_weight(tap));
    for (Index pixel = 0; pixel < pixels; ++pixel) {
      const Index column = pixel * across.stride + tap * across.dilation;
      if (loaded.insert(column).second) {
        writer.line("const float4 column{} = {};", column, read_input(column));
      }
      writer.line("sums[{}] += column{} * {};", pixel, column, weight);
    }
  }
}

}  // namespace

bool is_depthwise(const Conv& conv, const StepContext& context) {
  const Shape& weights = context.program.shape(context.step.inputs[1]);
  return !conv.transposed && weights[0] == conv.groups && weights[1] == 1 && conv.groups > 1 &&
         conv.window[1].taps <= widest_depthwise;
}

std::size_t count_depthwise_variants() {
  return pixel_counts.size();
}

Launch write_depthwise(const Conv& conv, const StepContext& context) {
  const WindowAxis& down = conv.window[0];
  const WindowAxis& across = conv.window[1];
  const Operand image = channels_innermost(context.input(0));
  const Operand output = channels_innermost(context.output());
  std::vector<Operand> operands = epilogue_operands(context, 1);
  for (Operand& operand : operands) operand = channels_innermost(operand);
  const Shape& shape = output.shape;
  const Index pixels = choose_pixels(shape, context);

  Writer writer(context.traits, usual_group_threads(context.traits));
  const Access input(writer, image, Lanes::four);
  const Access weights(writer,
                       context.storage.weights(context.step.inputs[1],
                                               {shape[3], down.taps, across.taps}, {1, 2, 0}),
                       Lanes::four);
  const Epilogue epilogue(writer, conv.epilogue, operands, output, Lanes::four);
  const Coordinates at = writer.thread_per_element(
      {shape[0], shape[1], divide_up(shape[2], pixels), divide_up(shape[3], 4)});
  const std::string& slice = at[3];
  const std::string first = writer.let("int", message("{} * {}", at[2], pixels));
  const std::string top = window_start(writer, at[1], down);
  const std::string left = window_start(writer, first, across);
  const std::string height = writer.size(image.shape[1]);
  const std::string width = writer.size(image.shape[2]);

  writer.line("float4 sums[{}];", pixels);
  writer.unrolled("pixel", pixels, [&] { writer.line("sums[pixel] = CAST(float4, 0.0f);"); });
  loop_over_taps(writer, "row", down.taps, [&] {
    const std::string y = writer.let("int", message("{} + row * {}", top, down.dilation));
    const auto read_input = [&](Index column) {
      const std::string x = message("{} + {}", left, column);
      return message("WITHIN({}, {}) && WITHIN({}, {}) ? {} : CAST(float4, 0.0f)", y, height, x,
                     width, input.read({at[0], y, x, slice}));
    };
    add_row(writer, across, pixels, read_input,
            [&](Index tap) { return weights.read({"row", std::to_string(tap), slice}); });
  });
  writer.unrolled("pixel", pixels, [&] {
    writer.block(message("if ({} + pixel < {})", first, writer.size(shape[2])),
                 [&] { epilogue.write({at[0], at[1], first + " + pixel", slice}, "sums[pixel]"); });
  });
  return writer.finish(message("depthwise {}", pixels));
}

Launch write_kernel(const Pool& pool, const StepContext& context) {
  const WindowAxis& down = pool.window[0];
  const WindowAxis& across = pool.window[1];
  const Operand image = channels_innermost(context.input(0));
  const Operand result = channels_innermost(context.output());
  const bool averages = pool.op != PoolOp::maximum;

  Writer writer(context.traits, usual_group_threads(context.traits));
  const Access input(writer, image, Lanes::four);
  const Access output(writer, result, Lanes::four, Access::Role::write);
  const Coordinates at =
      writer.thread_per_element(with(result.shape, 3, divide_up(result.shape[3], 4)));
  const std::string top = window_start(writer, at[1], down);
  const std::string left = window_start(writer, at[2], across);
  const std::string neutral = message(
      "CAST(float4, {})", float_literal(averages ? 0 : -std::numeric_limits<double>::infinity()));

  writer.line("float4 total = {};", neutral);
  writer.line("int count = 0;");
  const auto take_tap = [&] {
    writer.line("const int y = {} + row * {};", top, writer.size(down.dilation));
    writer.line("const int x = {} + column * {};", left, writer.size(across.dilation));
    writer.line("const bool inside = WITHIN(y, {}) && WITHIN(x, {});", writer.size(image.shape[1]),
                writer.size(image.shape[2]));
    const std::string value =
        writer.let("float4", "inside ? " + input.read({at[0], "y", "x", at[3]}) + " : " + neutral);
    const auto larger = [&](int lane) {
      return message("larger({}, {})", lane_of("total", lane), lane_of(value, lane));
    };
    writer.line("total = {};", averages ? "total + " + value : vector_of("float4", larger));
    if (pool.op == PoolOp::average) writer.line("count += inside ? 1 : 0;");
    if (pool.op == PoolOp::padded_average) {
      writer.line("count += y < {} && x < {} ? 1 : 0;",
                  writer.size(image.shape[1] + down.pad_after),
                  writer.size(image.shape[2] + across.pad_after));
    }
  };
  // An average's window often covers an input whose size may change.
  const auto over = [&](std::string_view name, Index taps, FunctionRef<void()> body) {
    if (averages && !context.has_static_shapes)
      return writer.loop(name, "0", writer.size(taps), "1", body);
    loop_over_taps(writer, name, taps, body);
  };
  over("row", down.taps, [&] { over("column", across.taps, take_tap); });
  const auto average = [](int lane) {
    return message("divided({}, CAST(float, max(count, 1)))", lane_of("total", lane));
  };
  output.write(at, averages ? vector_of("float4", average) : "total");
  return writer.finish(averages ? "average" : "maximum");
}

}  // namespace falconet::gpu
