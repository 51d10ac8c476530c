#include "ops/tflite/orientation.h"

#include <algorithm>

#include "ops/arguments.h"

namespace falconet::tflite {
namespace {

constexpr int image_rank = 4;

Axes channels_last_order() {
  return {0, 2, 3, 1};
}

bool prefers_channels_first(const Builder& b, std::span<const Value> inputs) {
  const auto is_permuted = [&](const Value& x) {
    return b.before_permute(x, channels_last_order()).has_value();
  };
  const auto can_follow = [&](const Value& x) {
    if (x.rank() > image_rank) return false;
    const bool is_one_pixel = x.rank() == 0 || x.count() == x.shape.back() ||
                              (x.rank() == image_rank && x.shape[1] * x.shape[2] == 1);
    return is_one_pixel || b.is_constant(x) || is_permuted(x);
  };
  return std::ranges::any_of(inputs, is_permuted) && std::ranges::all_of(inputs, can_follow);
}

}  // namespace

Value to_channels_first(Builder& b, const Value& x) {
  require_rank(x, image_rank, "an image");
  const std::optional image = b.before_permute(x, channels_last_order());
  return image ? *image : b.permute(x, inverse(channels_last_order()));
}

Value to_channels_last(Builder& b, const Value& y) {
  return b.permute(y, channels_last_order());
}

Orientation::Orientation(Builder& b, std::span<const Value> inputs)
    : Orientation(b, prefers_channels_first(b, inputs)) {}

Value Orientation::enter(const Value& x) const {
  if (!channels_first_ || x.rank() == 0) return x;
  Shape shape = x.shape;
  while (shape.rank() < image_rank) shape.insert(0, 1);
  return to_channels_first(b_, b_.reshape(x, shape));
}

Value Orientation::leave(const Value& y) const {
  return channels_first_ ? to_channels_last(b_, y) : y;
}

Index Orientation::axis(Index given) const {
  return channels_first_ ? channels_last_order()[given] : given;
}

}  // namespace falconet::tflite
