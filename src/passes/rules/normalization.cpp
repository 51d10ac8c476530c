// Rules for layer and RMS normalization that a model spells out in means and elementwise steps.
#include "ir/idioms.h"
#include "passes/rules/rules.h"

namespace falconet {
namespace {

using Match = std::optional<ValueId>;

// Each function takes a value and gives the one that it was computed from, if it fits the pattern.
struct NormalizationMatcher {
  Match argument(Match value, Op op, std::size_t number = 0) const {
    const std::optional found = Operation::behind(rewriter, value, op);
    return found ? found->arguments.at(number).value : std::nullopt;
  }

  Match unbroadcast(Match value) const {
    const Step* step = value ? rewriter.producer_if<Broadcast>(*value) : nullptr;
    return step != nullptr ? step->inputs[0] : value;
  }

  Match mean_of_last_axis(Match value) const {
    const Step* step = value ? rewriter.producer_if<Reduce>(*value) : nullptr;
    if (step == nullptr) return std::nullopt;
    const Reduce mean{ReduceOp::mean, {rewriter.program().shape(*value).rank() - 1}};
    return *step->as<Reduce>() == mean ? Match(step->inputs[0]) : std::nullopt;
  }

  Match square(Match value) const {
    const Match base = argument(value, Op::multiply, 0);
    return base == argument(value, Op::multiply, 1) ? base : std::nullopt;
  }

  // The x of `x - mean(x)`.
  Match centered(Match value) const {
    const Match x = argument(value, Op::subtract, 0);
    const Match mean = unbroadcast(argument(value, Op::subtract, 1));
    return x == mean_of_last_axis(mean) ? x : std::nullopt;
  }

  // The d of `1 / d`.
  Match reciprocal(Match value) const {
    if (const Match divisor = argument(value, Op::reciprocal)) return divisor;
    const std::optional quotient = Operation::behind(rewriter, value, Op::divide);
    const bool of_one = quotient && quotient->arguments[0].number == 1;
    return of_one ? quotient->arguments[1].value : std::nullopt;
  }

  const Rewriter& rewriter;
};

// Whether the value's last axis is a convolution's width, as in a vocoder's instance normalization.
// Its channels are then contiguous, and a Normalize would cost two transposes.
bool lies_along_pixels(const Rewriter& rewriter, ValueId value, int patience = 6) {
  const Step* step = rewriter.producer(value);
  if (step == nullptr || patience == 0) return false;
  const Program& program = rewriter.program();
  if (step->is<Conv>()) return program.shape(value)[1] > 1;
  const auto leads_there = [&](ValueId input) {
    const Shape& shape = program.shape(input);
    return !shape.empty() && shape.back() == program.shape(value).back() &&
           lies_along_pixels(rewriter, input, patience - 1);
  };
  return step->is<Map, Reshape, Concat>() &&
         std::ranges::any_of(
             std::span(step->inputs).first(std::min<std::size_t>(step->inputs.size(), 2)),
             leads_there);
}

// With a subtraction each, the variance and the result fuse theirs, and no deviations are stored.
Value normalize_in_steps(Builder& b, const Value& x, const Normalize& normalize) {
  const auto mean_of = [&](const Value& terms) { return b.reduce(terms, ReduceOp::mean, {-1}); };
  const std::optional mean = normalize.centered ? std::optional(mean_of(x)) : std::nullopt;
  const auto deviations = [&] { return mean ? b.subtract(x, *mean) : x; };
  const Value variance = b.add(mean_of(square(b, deviations())), normalize.epsilon);
  return b.multiply(deviations(), b.divide(1, b.map(Op::sqrt, {variance})));
}

// `y / sqrt(mean(y * y) + epsilon)`, or the same with a reciprocal, becomes a Normalize.
std::optional<Value> recognize_normalization(Rewriter& rewriter, const Step& step) {
  const std::optional last = Operation::of(&step);
  if (!last || (last->op != Op::divide && last->op != Op::multiply)) return std::nullopt;
  // A Normalize holds its epsilon in float32.
  if (rewriter.program().dtype(step.outputs[0]) != DType::f32) return std::nullopt;
  const NormalizationMatcher match{rewriter};
  const Match y = last->arguments[0].value;
  const Match factor = match.unbroadcast(last->arguments[1].value);
  const Match deviation = last->op == Op::divide ? factor : match.reciprocal(factor);
  const std::optional sum =
      Operation::behind(rewriter, match.argument(deviation, Op::sqrt), Op::add);
  if (!y || !sum || sum->arguments[1].value ||
      match.square(match.mean_of_last_axis(sum->arguments[0].value)) != y) {
    return std::nullopt;
  }
  const Match source = match.centered(y);
  Builder& b = rewriter.builder();
  const Value x = b.value(source.value_or(*y));
  const Normalize normalize{static_cast<float>(sum->arguments[1].number), source.has_value()};
  if (lies_along_pixels(rewriter, x.id)) return normalize_in_steps(b, x, normalize);
  const Shape row = {x.shape.back()};
  return b.normalize(x, b.full(x.dtype, row, 1), b.full(x.dtype, row, 0), normalize);
}

// A constant scale or shift of a Normalize's result joins its own scale and bias.
std::optional<Value> fold_into_normalization(Rewriter& rewriter, const Step& step) {
  const std::optional affine = Operation::of(&step);
  if (!affine || (affine->op != Op::multiply && affine->op != Op::add)) return std::nullopt;
  return affine->either_way([&](const Operation& operation) -> std::optional<Value> {
    const auto& [result, other, unused] = operation.arguments;
    const Step* producer = result.value ? rewriter.sole_producer(*result.value) : nullptr;
    if (producer == nullptr || !producer->is<Normalize>() || !other.value) return std::nullopt;
    Builder& b = rewriter.builder();
    const Value bias = b.value(producer->inputs[2]);
    const std::optional amount =
        foldable_amount(rewriter, operation, b.value(*result.value).rank() - 1, bias);
    if (!amount) return std::nullopt;
    Step folded = *producer;
    if (operation.op == Op::multiply) {
      folded.inputs[1] = b.multiply(b.value(folded.inputs[1]), *amount).id;
    }
    folded.inputs[2] = b.map(operation.op, {bias, *amount}).id;
    return rewriter.emit_again(std::move(folded));
  });
}

// TensorFlow writes `x * f + (bias - mean(x) * f)`, where f is the scale over the deviation. That
// becomes `(x - mean(x)) / deviation * scale + bias`, which the rules above know.
std::optional<Value> factor_normalization(Rewriter& rewriter, const Step& step) {
  const std::optional sum = Operation::of(&step);
  if (!sum || sum->op != Op::add) return std::nullopt;
  const NormalizationMatcher match{rewriter};
  const Match x = match.argument(sum->arguments[0].value, Op::multiply, 0);
  const Match factor = match.argument(sum->arguments[0].value, Op::multiply, 1);
  const Match bias = match.argument(sum->arguments[1].value, Op::subtract, 0);
  const Match shift = match.argument(sum->arguments[1].value, Op::subtract, 1);
  const Match inverse = match.argument(factor, Op::multiply, 0);
  const Match scale = match.argument(factor, Op::multiply, 1);
  if (!x || !bias || !inverse || !scale || match.argument(shift, Op::multiply, 1) != factor ||
      match.mean_of_last_axis(match.unbroadcast(match.argument(shift, Op::multiply, 0))) != x) {
    return std::nullopt;
  }
  const Match deviation = match.reciprocal(match.unbroadcast(inverse));
  const Match variance = match.argument(match.argument(deviation, Op::sqrt), Op::add);
  const Match y = match.square(match.mean_of_last_axis(variance));
  if (!y || match.centered(y) != x) return std::nullopt;
  Builder& b = rewriter.builder();
  const Value normalized = b.multiply(b.value(*y), b.value(*inverse));
  return b.add(b.multiply(normalized, b.value(*scale)), b.value(*bias));
}

}  // namespace

std::span<const Rule> normalization_rules() {
  static constexpr Rule table[] = {
      {"recognize_normalization", kinds<Map>, recognize_normalization, Phase::recognize},
      {"fold_into_normalization", kinds<Map>, fold_into_normalization, Phase::recognize},
      {"factor_normalization", kinds<Map>, factor_normalization, Phase::recognize},
  };
  return table;
}

}  // namespace falconet
