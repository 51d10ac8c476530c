#include "ops/tflite/conventions.h"

#include <algorithm>

namespace falconet::tflite {

void lower_as_onnx(Builder& b, const Node& node, std::string_view name) {
  find_operator("", name)->lower(b, node);
}

Value activate(Builder& b, const Node& node, const Value& x) {
  enum class Activation : Index { none, relu, relu_n1_to_1, relu6, tanh };
  const Index number = node.integer("activation", 0);
  switch (Activation{number}) {
    case Activation::none: return x;
    case Activation::relu: return b.clamp(x, 0, infinity);
    case Activation::relu_n1_to_1: return b.clamp(x, -1, 1);
    case Activation::relu6: return b.clamp(x, 0, 6);
    case Activation::tanh: return b.map(Op::tanh, {x});
  }
  fail(ErrorCode::unsupported, "the fused activation number {} is not supported", number);
}

bool pads_to_same_size(const Node& node) {
  return !node.flag("padding");
}

SlidingWindow read_sliding_window(const Node& node, const Shape& input_size, const Shape& kernel) {
  constexpr std::string_view letters = "dhw";
  SlidingWindow window;
  for (Index number = 0; const char letter : letters.substr(letters.size() - kernel.size())) {
    const auto setting = [&](std::string_view kind) {
      const std::string name = message("{}_{}", kind, letter);
      return checked_setting(node.integer(name, 1), 1, name);
    };
    const Index size = input_size[number];
    WindowAxis axis{checked_setting(kernel[number++], 1, "the kernel's size"), setting("stride"),
                    setting("dilation")};
    checked_setting(axis.span(), 1, "the dilated kernel's size");
    const Index count =
        divide_up(pads_to_same_size(node) ? size : size - axis.span() + 1, axis.stride);
    require(count > 0, "a window of {} does not fit in the spatial size {}", axis.span(),
            input_size);
    const Index padding = std::max<Index>((count - 1) * axis.stride + axis.span() - size, 0);
    axis.pad_before = padding / 2;
    axis.pad_after = padding - axis.pad_before;
    window.axes.push_back(axis);
    window.output_size.push_back(count);
  }
  return window;
}

Encoding read_encoding(Builder& b, const Node& node, const Shape& shape, DType dtype) {
  const Index axis = node.integer("quantized_axis");
  const auto line_up = [&]<typename T>(std::span<const T> numbers) {
    const auto constant = [&](const Shape& extents) {
      return b.constant(HostView::dense(numbers.data(), {dtype_of<T>(), extents}));
    };
    if (!numbers.empty() && std::ranges::count(numbers, numbers[0]) == std::ssize(numbers)) {
      return constant({});
    }
    const Index extent = shape[checked_axis(axis, shape.rank())];
    require(std::ssize(numbers) == extent, "{} scales or zero points do not fit axis {} of {}",
            numbers.size(), axis, shape);
    return along_axis(b, constant({extent}), axis, shape.rank());
  };
  return {line_up(node.reals("scales")), b.cast(line_up(node.integers("zero_points")), dtype)};
}

}  // namespace falconet::tflite
