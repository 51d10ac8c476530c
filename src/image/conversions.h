// The entry points of the feature `pictures`, which the public functions of these names call.
#pragma once

#include "core/feature.h"
#include "falconet/image.h"

namespace falconet {

extern const EntryPoint<decltype(to_tensor)> to_tensor_entry;
extern const EntryPoint<decltype(to_picture)> to_picture_entry;
extern const EntryPoint<decltype(letterbox_shape)> letterbox_shape_entry;

}  // namespace falconet
