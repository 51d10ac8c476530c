// The primitives whose threads look up where to read: Resample and the gathers.
#include "backends/gpu/kernels/access.h"
#include "backends/gpu/kernels/faults.h"
#include "backends/gpu/kernels/primitives.h"

namespace falconet::gpu {
namespace {

template <typename T>
Operand table_of(const std::vector<T>& entries, const StepContext& context) {
  return context.storage.table(
      HostView::dense(entries.data(), {dtype_of<T>(), {std::ssize(entries)}}));
}

// Loops over the taps of each axis in turn, and adds the innermost ones to `sum`.
void add_taps(Writer& writer, std::span<const ResampleAxis> axes, const Axes& places,
              const Access& input, Coordinates source, const std::string& weight,
              const StepContext& context) {
  // A table's rows are padded with zero weights, which are skipped since zero times NaN is NaN.
  if (axes.empty()) {
    return writer.line("if ({0} != 0.0f) sum += {0} * {1};", weight, input.read(source));
  }
  const ResampleAxis& table = axes.front();
  const std::vector<std::int32_t> narrow(table.indices.begin(), table.indices.end());
  const Access indices(writer, table_of(narrow, context));
  const std::string tap = message("tap{}", axes.size());
  // Longer filters come from antialiasing, and their length follows the sizes.
  constexpr Index most_unrolled = 4;
  const auto body = [&] {
    std::string& coordinate = source[static_cast<std::size_t>(places[table.axis])];
    const Coordinates entry = {message("{} * {} + {}", coordinate, writer.size(table.taps), tap)};
    std::string product = weight;
    if (!table.weights.empty()) {
      const Access weights(writer, table_of(table.weights, context));
      product = writer.let("float", weight + " * " + weights.read(entry));
    }
    coordinate = writer.let("int", indices.read(entry));
    add_taps(writer, axes.subspan(1), places, input, source, product, context);
  };
  if (table.taps <= most_unrolled) return writer.unrolled(tap, table.taps, body);
  writer.loop(tap, "0", writer.size(table.taps), "1", body);
}

// `pick` gives the coordinates in the indices for those in the output.
Launch write_gather(Index axis, const StepContext& context,
                    FunctionRef<Coordinates(const Coordinates&)> pick) {
  const Operand data = as_bits(context.input(0));
  const Operand result = as_bits(context.output());
  Writer writer(context.traits, usual_group_threads(context.traits));
  const Access source(writer, data);
  const Access indices(writer, context.input(1));
  const Access output(writer, result, Lanes::one, Access::Role::write);
  const Coordinates coordinates = writer.thread_per_element(result.shape);

  const std::string index = writer.let(indices.type(), indices.read(pick(coordinates)));
  const std::string extent = writer.size(data.shape[axis]);
  report_fault_if(writer, message("{0} < -{1} || {0} >= {1}", index, extent), index, extent,
                  context);
  Coordinates from = coordinates;
  from[static_cast<std::size_t>(axis)] =
      message("CAST(int, {0}) + ({0} < 0 ? {1} : 0)", index, extent);
  output.write(coordinates, source.read(from));
  return writer.finish("elements");
}

}  // namespace

Launch write_kernel(const Resample& resample, const StepContext& context) {
  const Operand whole = context.output();
  const Axes order = memory_order(whole.shape, whole.strides);
  const Operand result = whole.permuted(order);
  const bool keeps_channels =
      order.back() == 1 && order.rank() == 4 && resample.axes.front().axis > 1;
  const bool by_slices = keeps_channels && is_vectorized(result, Lanes::four);
  const Lanes lanes = by_slices ? Lanes::four : Lanes::one;
  Shape threads = result.shape;
  if (by_slices) threads[3] /= 4;

  Writer writer(context.traits, usual_group_threads(context.traits));
  const Access input(writer, context.input(0).permuted(order), lanes);
  const Access output(writer, result, lanes, Access::Role::write);
  const Coordinates coordinates = writer.thread_per_element(threads);
  writer.line("{0} sum = CAST({0}, -0.0f);", output.type());
  add_taps(writer, resample.axes, inverse(order), input, coordinates, "1.0f", context);
  output.write(coordinates, "sum");
  return writer.finish(by_slices ? "slices" : "elements");
}

Launch write_kernel(const Gather& gather, const StepContext& context) {
  return write_gather(gather.axis, context, [&](const Coordinates& coordinates) {
    return Coordinates{coordinates[static_cast<std::size_t>(gather.axis)]};
  });
}

Launch write_kernel(const GatherElements& gather, const StepContext& context) {
  return write_gather(gather.axis, context,
                      [](const Coordinates& coordinates) { return coordinates; });
}

}  // namespace falconet::gpu
