// Depthwise convolution and pooling: a thread takes a slice of channels at a few output pixels.
#include <algorithm>
#include <array>
#include <limits>
#include <set>

#include "backends/gpu/kernels/expression.h"
#include "backends/gpu/kernels/integers.h"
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
void add_row(Writer& writer, const WindowAxis& across, Index pixels, const std::string& type,
             FunctionRef<std::string(Index column)> read_input,
             FunctionRef<std::string(Index tap)> read_weight) {
  std::set<Index> loaded;
  for (Index tap = 0; tap < across.taps; ++tap) {
    const std::string weight = writer.let(type, read_weight(tap));
    for (Index pixel = 0; pixel < pixels; ++pixel) {
      const Index column = pixel * across.stride + tap * across.dilation;
      if (loaded.insert(column).second) {
        writer.line("const {} column{} = {};", type, column, read_input(column));
      }
      writer.line("sums[{}] += column{} * {};", pixel, column, weight);
    }
  }
}

// [down, across, channel] in int32, less their zero points.
Operand centred_weights(const Shape& shape, const StepContext& context) {
  const std::vector zero_points = weight_zero_points(context);
  const auto pack = [&](const HostView& weights, const HostView& packed) {
    for (Index i = 0; i < weights.count(); ++i) {
      const Index channel = i / (shape[0] * shape[1]);
      packed.store(i % (shape[0] * shape[1]) * packed.strides[1] + channel,
                   weights.load<int>(offset_at(i, weights.shape, weights.strides)) -
                       zero_points[static_cast<std::size_t>(channel)]);
    }
  };
  return context.storage
      .packed(context.step.inputs[1], "depthwise less " + zero_points_name(zero_points),
              {DType::i32, {1, shape[0] * shape[1], shape[2]}}, pack)
      .split(shape);
}

// Bytes are pooled as floats, which hold them and their sums exactly.
Launch write_pool(const Pool& pool, const StepContext& context,
                  const IntegerAverage* bytes = nullptr) {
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

  const std::string centring = bytes != nullptr ? " - " + writer.number(bytes->zero_point) : "";

  writer.line("float4 total = {};", neutral);
  writer.line("int count = 0;");
  const auto take_tap = [&] {
    writer.line("const int y = {} + row * {};", top, writer.size(down.dilation));
    writer.line("const int x = {} + column * {};", left, writer.size(across.dilation));
    writer.line("const bool inside = WITHIN(y, {}) && WITHIN(x, {});", writer.size(image.shape[1]),
                writer.size(image.shape[2]));
    writer.line("float4 tap = {};", neutral);
    writer.block("if (inside)", [&] {
      const std::string stored = writer.let(input.type(), input.read({at[0], "y", "x", at[3]}));
      writer.line("tap = {}{};", cast_lanes("float", stored), centring);
    });
    const auto larger = [&](int lane) {
      return message("larger({}, {})", lane_of("total", lane), lane_of("tap", lane));
    };
    writer.line("total = {};", averages ? "total + tap" : vector_of("float4", larger));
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
  const std::string count = "CAST(float, max(count, 1))";
  if (bytes != nullptr) {
    writer.line("total *= divided({}, {});", writer.number(bytes->scale), count);
  }
  const LaneCode round = bytes != nullptr ? rounding_code(writer, bytes->rounding) : nullptr;
  const char* lowest_byte = result.dtype == DType::i8 ? "-128.0f" : "0.0f";
  output.write(at, vector_of(output.type(), [&](int lane) {
                 const std::string total = lane_of("total", lane);
                 if (round) return round({&total, 1});
                 if (averages) return message("divided({}, {})", total, count);
                 return output.type() == "float4"
                            ? total
                            : message("CAST(int, max({}, {}))", total, lowest_byte);
               }));
  return writer.finish(averages ? "average" : "maximum");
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
  const bool is_integer = context.step.is<IntegerConv>();
  const std::string type = is_integer ? "int4" : "float4";
  const Access weights(writer,
                       is_integer
                           ? centred_weights({down.taps, across.taps, shape[3]}, context)
                           : context.storage.weights(context.step.inputs[1],
                                                     {shape[3], down.taps, across.taps}, {1, 2, 0}),
                       Lanes::four);
  const Epilogue epilogue(writer, step_code(writer, operands, context), operands, output,
                          Lanes::four);
  const std::string centring = is_integer ? " - " + input_zero_point(writer, context) : "";
  const Coordinates at = writer.thread_per_element(
      {shape[0], shape[1], divide_up(shape[2], pixels), divide_up(shape[3], 4)});
  const std::string& slice = at[3];
  const std::string first = writer.let("int", message("{} * {}", at[2], pixels));
  const std::string top = window_start(writer, at[1], down);
  const std::string left = window_start(writer, first, across);
  const std::string height = writer.size(image.shape[1]);
  const std::string width = writer.size(image.shape[2]);

  writer.line("{} sums[{}];", type, pixels);
  writer.unrolled("pixel", pixels, [&] { writer.line("sums[pixel] = CAST({}, 0);", type); });
  loop_over_taps(writer, "row", down.taps, [&] {
    const std::string y = writer.let("int", message("{} + row * {}", top, down.dilation));
    const auto read_input = [&](Index column) {
      const std::string x = message("{} + {}", left, column);
      return message("WITHIN({}, {}) && WITHIN({}, {}) ? {}{} : CAST({}, 0)", y, height, x, width,
                     input.read({at[0], y, x, slice}), centring, type);
    };
    add_row(writer, across, pixels, type, read_input,
            [&](Index tap) { return weights.read({"row", std::to_string(tap), slice}); });
  });
  writer.unrolled("pixel", pixels, [&] {
    writer.block(message("if ({} + pixel < {})", first, writer.size(shape[2])),
                 [&] { epilogue.write({at[0], at[1], first + " + pixel", slice}, "sums[pixel]"); });
  });
  return writer.finish(message("depthwise {}", pixels));
}

Launch write_kernel(const Pool& pool, const StepContext& context) {
  return write_pool(pool, context);
}

Launch write_kernel(const IntegerAverage& average, const StepContext& context) {
  const PoolOp op = average.counts_padding ? PoolOp::padded_average : PoolOp::average;
  return write_pool({op, average.window}, context, &average);
}

}  // namespace falconet::gpu
