// Reading and writing single elements at indices which are data.
#pragma once

#include "ir/builder.h"

namespace falconet {

/// The result has the indices' shape, and takes each element from its own position in `data`, but
/// with its index along `axis`.
Value gather_elements(Builder& b, const Value& data, const Value& indices, Index axis);

/// `data` with each update combined into the place that `gather_elements` would read. The indices
/// broadcast to the updates.
Value scatter(Builder& b, const Value& data, const Value& indices, const Value& updates, Index axis,
              Combine combine = Combine::replace);

/// `data` with each update added to the slice that its tuple of coordinates addresses.
Value add_at_tuples(Builder& b, const Value& data, const Value& tuples, const Value& updates);

}  // namespace falconet
