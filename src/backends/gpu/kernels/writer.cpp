#include "backends/gpu/kernels/writer.h"

#include <algorithm>
#include <bit>

#include "backends/gpu/kernels/functions.h"

namespace falconet::gpu {

Index usual_group_threads(const Traits& traits) {
  return std::min<Index>(traits.group_threads, traits.family == Family::mali ? 64 : 128);
}

Writer::Writer(const Traits& traits, Index threads) : traits_(traits) {
  launch_.source.threads = threads;
}

void Writer::add_line(std::string_view text) {
  launch_.source.body.append(2 * depth_, ' ').append(text).push_back('\n');
}

void Writer::block(const std::string& head, FunctionRef<void()> body) {
  add_line(head + " {");
  ++depth_;
  body();
  --depth_;
  add_line("}");
}

void Writer::unrolled(std::string_view name, Index count, FunctionRef<void()> body) {
  block(message("UNROLLED for (int {0} = 0; {0} < {1}; ++{0})", name, count), body);
}

void Writer::loop(std::string_view name, std::string_view first, std::string_view end,
                  std::string_view step, FunctionRef<void()> body) {
  block(message("ROLLED for (int {0} = {1}; {0} < {2}; {0} += {3})", name, first, end, step), body);
}

std::string Writer::let(std::string_view type, std::string_view value) {
  std::string name = message("t{}", names_++);
  line("const {} {} = {};", type, name, value);
  return name;
}

std::string Writer::size(Index value) {
  const std::size_t number = launch_.sizes.size();
  launch_.sizes.push_back(static_cast<std::int32_t>(value));
  return message("sizes{}.{}", number / 4, "xyzw"[number % 4]);
}

std::string Writer::number(double value) {
  const auto bits = std::bit_cast<std::int32_t>(static_cast<float>(value));
  return message("FLOAT_OF(CAST(uint, {}))", size(bits));
}

// For n below 2^31, n / d is (n + the high word of n * multiplier) >> shift.
Writer::Extents Writer::extents(const Shape& shape) {
  Extents extents;
  for (int axis = 1; axis < shape.rank(); ++axis) {
    const auto divisor = static_cast<std::uint64_t>(shape[axis]);
    const auto shift = static_cast<unsigned>(std::bit_width(divisor - 1));
    const std::uint64_t multiplier = (((std::uint64_t{1} << shift) - divisor) << 32U) / divisor + 1;
    extents.inner.push_back({size(shape[axis]), size(static_cast<Index>(multiplier)), size(shift)});
  }
  return extents;
}

Coordinates Writer::unravel(std::string position, const Extents& extents) {
  Coordinates coordinates(extents.inner.size() + 1);
  position = let("int", position);
  for (std::size_t axis = extents.inner.size(); axis > 0; --axis) {
    const auto& [value, multiplier, shift] = extents.inner[axis - 1];
    std::string outer = let("int", message("quotient({}, {}, {})", position, multiplier, shift));
    coordinates[axis] = let("int", message("{} - {} * {}", position, outer, value));
    position = std::move(outer);
  }
  coordinates[0] = position;
  return coordinates;
}

Coordinates Writer::thread_per_element(const Shape& shape) {
  const Index count = element_count(shape);
  set_groups(divide_up(count, threads()));
  const std::string position = let("int", message("group * {} + thread", threads()));
  line("if ({} >= {}) return;", position, size(count));
  return unravel(position, extents(shape));
}

std::size_t Writer::bind(const BufferRef& memory, Binding binding) {
  launch_.buffers.push_back(memory);
  launch_.source.bindings.push_back(binding);
  return launch_.buffers.size() - 1;
}

// An image must not be read while its buffer is written, not even elsewhere.
void Writer::read_through_images() {
  std::vector<Binding>& bindings = launch_.source.bindings;
  std::vector<BufferRef> written;
  for (std::size_t number = 0; number < bindings.size(); ++number) {
    if (bindings[number].written) written.push_back(launch_.buffers[number]);
  }
  for (std::size_t number = 0; number < bindings.size(); ++number) {
    Binding& binding = bindings[number];
    const BufferRef& memory = launch_.buffers[number];
    const auto texels = static_cast<Index>(memory.bytes / (4 * size_of(binding.stored)));
    if (binding.form == Binding::Form::vectors && is_float(binding.stored) &&
        texels <= traits_.image_texels && std::count(written.begin(), written.end(), memory) == 0) {
      binding.form = Binding::Form::image;
    }
  }
}

Launch Writer::finish(std::string label) {
  KernelSource& source = launch_.source;
  if (traits_.prefers_images()) read_through_images();
  source.size_vectors = divide_up(std::ssize(launch_.sizes), 4);
  launch_.sizes.resize(static_cast<std::size_t>(4 * source.size_vectors));
  source.functions.insert(0, functions_used_by(source.functions + source.body));
  launch_.label = std::move(label);
  return std::move(launch_);
}

}  // namespace falconet::gpu
