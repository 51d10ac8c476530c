#include "backends/cpu/elementwise/patterns.h"

#include <algorithm>
#include <cmath>

#include "core/element.h"

namespace falconet::cpu {
namespace {

// A place in an expression that moves toward the operands.
struct Cursor {
  const Instruction& here() const { return expression[place]; }
  Cursor argument(std::size_t number) const { return {expression, here().arguments.at(number)}; }

  std::optional<float> constant() const {
    if (here().op != Op::constant) return std::nullopt;
    return static_cast<float>(here().constant);
  }

  bool skip(Op op) {
    const bool is_it = here().op == op && here().dtype == DType::f32;
    if (is_it) place = here().arguments[0];
    return is_it;
  }

  // Skips `op` on a constant, and gives that.
  std::optional<float> skip_constant(Op op) {
    if (here().op != op || here().dtype != DType::f32) return std::nullopt;
    const std::size_t side = op != Op::subtract && argument(0).constant() ? 0 : 1;
    const std::optional value = argument(side).constant();
    if (value) place = here().arguments.at(1 - side);
    return value;
  }

  float skip_shift() {
    if (const std::optional added = skip_constant(Op::add)) return *added;
    return -skip_constant(Op::subtract).value_or(0);
  }

  float skip_scale() { return skip_constant(Op::multiply).value_or(1); }

  const Expression& expression;
  std::size_t place;
};

bool is_whole(float value) {
  return std::floor(value) == value;
}

// Skips a cast to integers that comes to the same as saturating: that of whole numbers, clamped to
// the type's limits. This is how quantizing is spelled.
bool skip_clamped_cast(Cursor& cursor) {
  const Cursor clamp = cursor.argument(0);
  if (clamp.here().op != Op::clamp) return false;
  const auto [lowest, highest] = integer_limits(cursor.here().dtype);
  Cursor inner = clamp.argument(0);
  if (clamp.argument(1).constant() != lowest || clamp.argument(2).constant() != highest ||
      !is_whole(inner.skip_shift()) || !inner.skip(Op::round)) {
    return false;
  }
  cursor.place = clamp.argument(0).place;
  return true;
}

// Reads term `number` as (operand + offset) * scale, and gives the most that the sum can be.
std::optional<double> read_term(Cursor term, std::size_t number, Combination& combination) {
  const DType dtype = term.expression.back().dtype;
  const float scale = combination.op == Op::add ? term.skip_scale() : 1;
  const float offset = term.skip_shift();
  const auto [lowest, highest] = integer_limits(dtype);
  if (!term.skip(Op::cast) || term.here().op != Op::operand || term.here().dtype != dtype ||
      !is_whole(offset) || std::abs(offset) > highest - lowest) {
    return std::nullopt;
  }
  combination.operands.at(number) = term.here().arguments[0];
  combination.job.offsets.at(number) = static_cast<std::int32_t>(offset);
  combination.job.scales.at(number) = scale;
  return std::max(std::abs(lowest + offset), std::abs(highest + offset));
}

}  // namespace

Rescaled peel_rescale(const Expression& expression, std::size_t place) {
  Cursor cursor{expression, place};
  Rescale rescale;
  if (cursor.here().op != Op::scale_shift) {
    rescale.shift = cursor.skip_shift();
    rescale.scale = cursor.skip_scale();
  } else {
    const std::optional scale = cursor.argument(1).constant();
    const std::optional shift = cursor.argument(2).constant();
    if (scale && shift && cursor.skip(Op::scale_shift)) rescale = {*scale, *shift};
  }
  cursor.skip(Op::cast);
  return {cursor.place, rescale};
}

std::optional<std::size_t> peel_rounding(const Expression& expression, std::size_t place) {
  Cursor cursor{expression, place};
  const Instruction& instruction = cursor.here();
  if (instruction.op == Op::saturate ||
      (instruction.op == Op::cast && is_half(instruction.dtype))) {
    return instruction.arguments[0];
  }
  if (instruction.op == Op::cast && is_integer(instruction.dtype) && skip_clamped_cast(cursor)) {
    return cursor.place;
  }
  return std::nullopt;
}

std::optional<Combination> find_combination(const Expression& expression) {
  const std::optional real = peel_rounding(expression, expression.size() - 1);
  if (!real || !is_integer(expression.back().dtype)) return std::nullopt;
  Cursor cursor{expression, *real};
  const float zero_point = cursor.skip_shift();
  if (!cursor.skip(Op::round) && zero_point != 0) return std::nullopt;
  const float scale = cursor.skip_scale();
  const Op op = cursor.here().op;
  const bool adds = (op == Op::add || op == Op::subtract) && scale == 1;
  if (!adds && op != Op::multiply) return std::nullopt;

  Combination combination{adds ? Op::add : Op::multiply};
  const std::optional a = read_term(cursor.argument(0), 0, combination);
  const std::optional b = read_term(cursor.argument(1), 1, combination);
  if (!a || !b || !is_whole(zero_point)) return std::nullopt;
  auto& [first_scale, second_scale] = combination.job.scales;
  if (op == Op::subtract) second_scale = -second_scale;
  if (op == Op::multiply) first_scale = scale;
  const double largest = adds ? *a * std::abs(first_scale) + *b * std::abs(second_scale)
                              : *a * *b * std::max(std::abs(scale), 1.0F);
  const auto [lowest, highest] = integer_limits(expression.back().dtype);
  if (!std::islessequal(largest, 0x1p30) || std::isnan(scale) || zero_point < lowest ||
      zero_point > highest) {
    return std::nullopt;
  }
  combination.job.zero_point = static_cast<std::int32_t>(zero_point);
  return combination;
}

}  // namespace falconet::cpu
