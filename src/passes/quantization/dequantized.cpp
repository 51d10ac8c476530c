#include "passes/quantization/dequantized.h"

#include <cmath>

namespace falconet {
namespace {

// Dequantizing takes three steps. The rest is for the reshapes and transposes around them.
constexpr int most_steps_from_bytes = 16;

Lookup sign_flip() {
  Lookup flip;
  for (int byte = 0; byte < byte_values; ++byte) flip.table.push_back(byte ^ sign_shift);
  return flip;
}

bool is_byte_value(double number, DType dtype) {
  const double shifted = number + (dtype == DType::i8 ? sign_shift : 0);
  return shifted >= 0 && shifted <= largest_byte && shifted == std::floor(shifted);
}

}  // namespace

std::optional<Dequantizations::Origin> Dequantizations::origin_of(const Value& x) {
  std::vector<Value> inputs;
  if (const Step* step = rewriter_.producer(x.id)) {
    for (const ValueId input : step->inputs) inputs.push_back(b_.value(input));
    return Origin{step->primitive, std::move(inputs)};
  }
  const ConstantPtr constant = rewriter_.program().constant(x.id);
  if (!constant || constant->recipe() == nullptr) return std::nullopt;
  for (const ConstantPtr& operand : constant->recipe()->operands) {
    inputs.push_back(b_.constant(operand));
  }
  return Origin{constant->recipe()->primitive, std::move(inputs)};
}

Value Dequantizations::compact(const Value& x) {
  const std::optional origin = origin_of(x);
  const bool repeats = origin && std::holds_alternative<Broadcast>(origin->primitive);
  const Value source = repeats ? origin->inputs[0] : x;
  return source.count() == 1 ? b_.reshape(source, {}) : source;
}

bool Dequantizations::is_zero_point(const Value& x, DType bytes, int depth) {
  if (b_.is_constant(x) && x.count() == 1) return is_byte_value(b_.need_real(x), bytes);
  const std::optional found = find(x, depth);
  return found && found->bytes.dtype == bytes && !found->zero_point && !found->scale;
}

std::optional<Dequantized> Dequantizations::find(const Value& x, int depth) {
  if (is_byte(x.dtype)) return Dequantized{x};
  if ((x.dtype != DType::f32 && x.dtype != DType::i32) || depth > most_steps_from_bytes) {
    return std::nullopt;
  }
  if (const auto known = known_.find(x.id); known != known_.end()) return known->second;
  std::optional<Dequantized> found;
  if (const std::optional origin = origin_of(x)) {
    if (std::holds_alternative<Map>(origin->primitive)) {
      found = through_map(*origin, depth + 1);
    } else if (is_logical(origin->primitive) && origin->inputs.size() == 1) {
      found = through_move(*origin, x.shape, depth + 1);
    }
  }
  if (found && found->scale && x.dtype == DType::i32) found.reset();  // The cast truncates.
  return known_[x.id] = found;
}

std::optional<Dequantized> Dequantizations::through_move(const Origin& origin, const Shape& shape,
                                                         int depth) {
  std::optional found = find(origin.inputs[0], depth);
  if (!found) return std::nullopt;
  const auto move = [&](Value& x) { x = b_.emit(origin.primitive, {x}, {x.dtype, shape}); };
  // Signed bytes that were unsigned move as those, so that the next change of sign cancels.
  const DType dtype = found->bytes.dtype;
  if (dtype == DType::i8) found->bytes = before_sign_flip(found->bytes).value_or(found->bytes);
  move(found->bytes);
  found->bytes = with_type(found->bytes, dtype);
  for (std::optional<Value>* parameter : {&found->zero_point, &found->scale}) {
    if (*parameter && (*parameter)->rank() > 0) move(**parameter);
  }
  return found;
}

std::optional<Dequantized> Dequantizations::through_map(const Origin& origin, int depth) {
  const Expression& expression = std::get<Map>(origin.primitive).expression;
  const Instruction& last = expression.back();
  const bool may_dequantize =
      last.op == Op::cast || last.op == Op::subtract || last.op == Op::multiply;
  if (!may_dequantize || expression.size() != argument_count(last.op) + 1 ||
      expression[last.arguments[0]].op != Op::operand) {
    return std::nullopt;
  }
  std::optional found = find(origin.inputs[expression[last.arguments[0]].arguments[0]], depth);
  if (!found || last.op == Op::cast) return found;
  if (last.dtype != DType::f32 || found->scale) return std::nullopt;

  const Instruction& second = expression[last.arguments[1]];
  const Value whole = second.op == Op::constant ? b_.full(DType::f32, {}, second.constant)
                                                : origin.inputs[second.arguments[0]];
  const Value least = compact(whole);
  const Value parameter = least.rank() == 0 ? least : whole;
  if (last.op == Op::multiply) {
    found->scale = parameter;
    return found;
  }
  if (found->zero_point || !is_zero_point(least, found->bytes.dtype, depth)) return std::nullopt;
  found->zero_point = parameter;
  return found;
}

std::optional<Value> Dequantizations::before_sign_flip(const Value& bytes) const {
  const Step* earlier = rewriter_.producer_if<Lookup>(bytes.id);
  if (earlier == nullptr || *earlier->as<Lookup>() != sign_flip()) return std::nullopt;
  const Value source = b_.value(earlier->inputs[0]);
  return source.dtype != bytes.dtype ? std::optional(source) : std::nullopt;
}

Value Dequantizations::with_type(const Value& bytes, DType dtype) {
  if (bytes.dtype == dtype) return bytes;
  const std::optional source = before_sign_flip(bytes);
  return source ? *source : b_.emit(sign_flip(), {bytes}, {dtype, bytes.shape});
}

std::optional<Activations> Dequantizations::activations(const Value& x) {
  const std::optional found = find(x);
  if (!found) return std::nullopt;
  Value zero_point = found->zero_point ? *found->zero_point : b_.full(DType::f32, {}, 0);
  const Value scale = found->scale ? *found->scale : b_.full(DType::f32, {}, 1);
  if (zero_point.rank() > 0 || scale.rank() > 0) return std::nullopt;
  if (found->bytes.dtype == DType::i8) zero_point = b_.add(zero_point, sign_shift);
  return Activations{with_type(found->bytes, DType::u8), zero_point, scale};
}

// A constant that only repeats along the other axes has no strides there.
std::optional<Value> Dequantizations::per_channel(const Value& parameter, Index axis,
                                                  Index channels) {
  if (parameter.rank() == 0) return b_.broadcast(parameter, {channels});
  const ConstantData data = b_.need(parameter);
  const HostView& view = data.view;
  for (int other = 0; other < parameter.rank(); ++other) {
    if (other != axis && view.shape[other] > 1 && view.strides[other] != 0) return std::nullopt;
  }
  return b_.constant(HostView{view.data, view.dtype, {channels}, {view.strides[axis]}});
}

std::optional<QuantizedWeights> Dequantizations::weights(const Value& x, Index axis) {
  const std::optional found = b_.is_constant(x) ? find(x) : std::nullopt;
  if (!found) return std::nullopt;
  const auto vector = [&](const std::optional<Value>& parameter, int otherwise) {
    return per_channel(parameter ? *parameter : b_.full(DType::f32, {}, otherwise), axis,
                       x.shape[axis]);
  };
  const std::optional zero_points = vector(found->zero_point, 0);
  const std::optional scales = vector(found->scale, 1);
  if (!zero_points || !scales) return std::nullopt;
  return QuantizedWeights{found->bytes, *zero_points, *scales};
}

}  // namespace falconet
