// Sees through the floats that stand for quantized bytes, in steps and in constants alike.
#pragma once

#include <optional>
#include <unordered_map>

#include "passes/operation.h"

namespace falconet {

/// Stands for `(bytes - zero_point) * scale`. The parameters are float32. Each is a scalar, or has
/// the bytes' shape; an absent one changes nothing.
struct Dequantized {
  Value bytes;
  std::optional<Value> zero_point{};
  std::optional<Value> scale{};
};

/// Unsigned bytes with one zero point and one scale, as scalars that may be computed in each run.
struct Activations {
  Value bytes;
  Value zero_point;
  Value scale;
};

/// Constant bytes with a zero point and a scale for each output channel.
struct QuantizedWeights {
  Value bytes;
  Value zero_points;
  Value scales;
};

/// Finds the bytes and parameters behind a float value. It may emit steps on the way, which are
/// dead unless the caller uses its answer.
class Dequantizations {
 public:
  explicit Dequantizations(Rewriter& rewriter) : rewriter_(rewriter), b_(rewriter.builder()) {}

  std::optional<Activations> activations(const Value& x);
  /// The output channels lie along `axis`.
  std::optional<QuantizedWeights> weights(const Value& x, Index axis);

  /// A value before the Broadcast that ends it, as a scalar if it has one element.
  Value compact(const Value& x);
  /// Whether every element is sure to be a whole number in the range of `bytes`.
  bool is_zero_point(const Value& x, DType bytes, int depth = 0);

  /// The same bytes, shifted by 128 if they change their signedness.
  Value with_type(const Value& bytes, DType dtype);

 private:
  // The step or the recipe that gives a value.
  struct Origin {
    Primitive primitive;
    std::vector<Value> inputs;
  };

  std::optional<Value> before_sign_flip(const Value& bytes) const;
  std::optional<Origin> origin_of(const Value& x);
  std::optional<Dequantized> find(const Value& x, int depth = 0);
  std::optional<Dequantized> through_move(const Origin& origin, const Shape& shape, int depth);
  std::optional<Dequantized> through_map(const Origin& origin, int depth);
  std::optional<Value> per_channel(const Value& parameter, Index axis, Index channels);

  Rewriter& rewriter_;
  Builder& b_;
  std::unordered_map<ValueId, std::optional<Dequantized>> known_;
};

}  // namespace falconet
