#include "core/host_view.h"

#include <array>
#include <cstring>

namespace falconet {
namespace {

template <std::size_t Size>
void copy_run(const std::byte* source, Index source_stride, std::byte* destination,
              Index destination_stride, Index count) {
  constexpr auto size = static_cast<Index>(Size);
  if (source_stride == 1 && destination_stride == 1) {
    std::memcpy(destination, source, static_cast<std::size_t>(count) * Size);
    return;
  }
  for (Index i = 0; i < count; ++i) {
    std::memcpy(destination + i * destination_stride * size, source + i * source_stride * size,
                Size);
  }
}

}  // namespace

std::span<const std::byte> HostView::extent() const {
  const Range reach = byte_range(type(), strides);
  return {data + reach.begin, data + reach.end};
}

void copy_elements(const HostView& source, const HostView& destination) {
  if (source.count() == 0 || source.data == destination.data) return;
  std::array strides = {destination.strides, source.strides};
  const Shape extents = merge_axes(source.shape, strides);
  // Starting a run costs as much as several elements, so a very short axis gives way to a longer
  // one.
  constexpr Index shortest_run = 5;
  int along = extents.rank() - 1;
  if (along > 0 && extents[along] < shortest_run && extents[along - 1] > extents[along]) --along;
  const auto& [to, from] = strides;
  const Shape outer = with(extents, along, 1);
  const auto copy = visit_element(source.dtype, []<typename T>(T) { return &copy_run<sizeof(T)>; });
  AxisList index = AxisList::filled(outer.rank(), 0);
  do {
    copy(source.address(dot(index, from)), from[along], destination.address(dot(index, to)),
         to[along], extents[along]);
  } while (advance(index, outer));
}

}  // namespace falconet
