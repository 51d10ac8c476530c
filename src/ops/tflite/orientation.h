// TFLite's images are [N,H,W,C], and the primitives' are [N,C,H,W].
//
// The permutes between the two are only views, but they would hide a convolution's neighbours from
// the passes. So an operator that is given a permuted image works on that image, and permutes its
// own result. Within a chain of such operators, no permute remains.
#pragma once

#include <span>

#include "ir/builder.h"

namespace falconet::tflite {

Value to_channels_first(Builder& b, const Value& x);
Value to_channels_last(Builder& b, const Value& y);

/// The order of axes in which to lower an operator that could use either.
class Orientation {
 public:
  /// Channels come first if that undoes a permute, and adds none on an input of full size.
  Orientation(Builder& b, std::span<const Value> inputs);
  Orientation(Builder& b, const Value& input) : Orientation(b, {&input, 1}) {}
  static Orientation channels_first_if(Builder& b, bool wanted) { return {b, wanted}; }

  /// An input, or an operand that broadcasts to one.
  Value enter(const Value& x) const;
  Value leave(const Value& y) const;
  /// Where an axis of the node's tensors is in between. It counts from the front.
  Index axis(Index given) const;

 private:
  Orientation(Builder& b, bool channels_first) : b_(b), channels_first_(channels_first) {}

  Builder& b_;
  bool channels_first_;
};

}  // namespace falconet::tflite
