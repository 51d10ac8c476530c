#include "ops/window.h"

#include <algorithm>

#include "ir/idioms.h"
#include "ops/arguments.h"

namespace falconet {
namespace {

enum class AutoPad : std::uint8_t { none, valid, same_upper, same_lower };

AutoPad read_auto_pad(const Node& node) {
  if (node.text("auto_pad", "").empty()) return AutoPad::none;
  return choice<AutoPad>(node, "auto_pad",
                         {{"NOTSET", AutoPad::none},
                          {"VALID", AutoPad::valid},
                          {"SAME_UPPER", AutoPad::same_upper},
                          {"SAME_LOWER", AutoPad::same_lower}});
}

// A list attribute of `count` entries, none under `least`, which is also their default.
std::vector<Index> read_list(const Node& node, std::string_view attribute, std::size_t count,
                             Index least) {
  const std::span listed = node.integers(attribute);
  std::vector<Index> values(count, least);
  require(listed.empty() || listed.size() == count, "{} has {} entries, but the input needs {}",
          attribute, listed.size(), count);
  std::ranges::transform(listed, values.begin(),
                         [&](Index value) { return checked_setting(value, least, attribute); });
  return values;
}

std::vector<WindowAxis> read_axes(const Node& node, const Shape& input_size, const Shape& kernel) {
  require(!kernel.empty() && kernel.rank() == input_size.rank(),
          "a kernel of size {} does not fit an input of spatial size {}", kernel, input_size);
  const std::size_t count = kernel.size();
  const std::vector strides = read_list(node, "strides", count, 1);
  const std::vector dilations = read_list(node, "dilations", count, 1);
  const std::vector pads = read_list(node, "pads", 2 * count, 0);
  const bool has_pads = read_auto_pad(node) == AutoPad::none;
  std::vector<WindowAxis> axes;
  for (const Index taps : kernel) {
    const std::size_t axis = axes.size();
    axes.push_back({checked_setting(taps, 1, "the kernel's size"), strides[axis], dilations[axis],
                    has_pads ? pads[axis] : 0, has_pads ? pads[count + axis] : 0});
    checked_setting(axes.back().span(), 1, "the dilated kernel's size");
  }
  return axes;
}

// The odd one goes at the end for SAME_UPPER, and otherwise at the start.
void share_padding(WindowAxis& axis, Index total, AutoPad mode) {
  total = std::max<Index>(total, 0);
  axis.pad_before = mode == AutoPad::same_upper ? total / 2 : total - total / 2;
  axis.pad_after = total - axis.pad_before;
}

bool keeps_size(AutoPad mode) {
  return mode == AutoPad::same_upper || mode == AutoPad::same_lower;
}

}  // namespace

Shape SlidingWindow::kernel() const {
  Shape taps;
  for (const WindowAxis& axis : axes) taps.push_back(axis.taps);
  return taps;
}

SlidingWindow read_window(const Node& node, const Shape& input_size, const Shape& kernel) {
  SlidingWindow window{read_axes(node, input_size, kernel), {}};
  const AutoPad mode = read_auto_pad(node);
  const bool rounds_up = node.flag("ceil_mode");
  for (WindowAxis& axis : window.axes) {
    const Index size = input_size[window.output_size.rank()];
    if (keeps_size(mode)) {
      share_padding(axis, (divide_up(size, axis.stride) - 1) * axis.stride + axis.span() - size,
                    mode);
    }
    const Index room = axis.pad_before + size + axis.pad_after - axis.span();
    Index count = (rounds_up ? divide_up(room, axis.stride) : divide_down(room, axis.stride)) + 1;
    // Rounding up adds no window that would start past the input.
    if (rounds_up && (count - 1) * axis.stride >= axis.pad_before + size) --count;
    require(count > 0 || size == 0,
            "a window of {} does not fit in the spatial size {}, padding included. The model's "
            "input is too small; give it a larger one",
            axis.span(), input_size);
    window.output_size.push_back(size == 0 ? 0 : count);
  }
  return window;
}

SlidingWindow read_transposed_window(const Node& node, const Shape& input_size,
                                     const Shape& kernel) {
  SlidingWindow window{read_axes(node, input_size, kernel), {}};
  const AutoPad mode = read_auto_pad(node);
  const std::vector extras = read_list(node, "output_padding", kernel.size(), 0);
  // Some exporters put batch and channels in front.
  std::span wanted = node.integers("output_shape");
  require(wanted.empty() || wanted.size() >= kernel.size(),
          "output_shape has {} entries, but the input needs {}", wanted.size(), kernel.size());
  if (!wanted.empty()) wanted = wanted.last(kernel.size());

  for (WindowAxis& axis : window.axes) {
    const std::size_t number = window.output_size.size();
    const Index size =
        checked_setting(input_size[window.output_size.rank()], 1, "the input's size");
    const Index unpadded = (size - 1) * axis.stride + axis.span() + extras[number];
    Index count = unpadded - axis.pad_before - axis.pad_after;
    if (!wanted.empty() || keeps_size(mode)) {
      count = checked_setting(wanted.empty() ? size * axis.stride : wanted[number], 1,
                              "the output's size");
      share_padding(axis, checked_setting(unpadded - count, -max_setting, "the padding"), mode);
    }
    window.output_size.push_back(checked_setting(count, 1, "the output's size"));
  }
  return window;
}

// A run of `stride` taps overlaps no other window's, and so is a reshape of the signal.
Value unfold(Builder& b, const Value& x, Index axis, Index taps, Index stride) {
  const Index extent = x.shape[axis];
  require(taps <= extent, "a window of {} does not fit in axis {} of {}", taps, axis, x.shape);
  const Index windows = (extent - taps) / stride + 1;
  std::vector<Value> parts;
  if (windows <= divide_up(taps, stride)) {
    for (Index number = 0; number < windows; ++number) {
      parts.push_back(b.slice(x, axis, number * stride, taps));
    }
    return stack(b, std::move(parts), axis);
  }
  const Index runs = windows - 1 + divide_up(taps, stride);
  const Value signal =
      split_axis(b, pad_or_crop(b, x, axis, 0, runs * stride - extent, 0), axis, {runs, stride});
  for (Index first = 0; first < taps; first += stride) {
    parts.push_back(b.slice(b.slice(signal, axis, first / stride, windows), axis + 1, 0,
                            std::min(stride, taps - first)));
  }
  return b.concat(parts, axis + 1);
}

}  // namespace falconet
