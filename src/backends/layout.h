// What a step asks of an operand's strides.
#pragma once

#include <cstdint>

#include "core/geometry.h"

namespace falconet {

enum class Layout : std::uint8_t {
  any,
  channels_last,  ///< Axis 1 is contiguous; the other strides are free.
  rows,           ///< The last axis is contiguous; the other strides are free.
  dense,
};

bool satisfies(Layout layout, const Shape& shape, const Strides& strides);

/// Gapless strides that satisfy the layout, otherwise in row-major order.
Strides strides_for(Layout layout, const Shape& shape);

}  // namespace falconet
