#include "backends/layout.h"

namespace falconet {

bool satisfies(Layout layout, const Shape& shape, const Strides& strides) {
  if (layout == Layout::any || shape.empty()) return true;
  if (layout == Layout::dense) return is_dense(shape, strides);
  const int axis = layout == Layout::channels_last ? 1 : shape.rank() - 1;
  return shape[axis] == 1 || strides[axis] == 1;
}

Strides strides_for(Layout layout, const Shape& shape) {
  if (layout != Layout::channels_last) return dense_strides(shape);
  Axes order = without(all_axes(shape.rank()), 1);
  order.push_back(1);
  return strides_in_order(shape, order);
}

}  // namespace falconet
