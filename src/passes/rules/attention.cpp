// The rule for attention that a model spells out in two matmuls and a softmax.
#include <algorithm>

#include "ir/attention.h"
#include "passes/rules/rules.h"

namespace falconet {
namespace {

Axes with_last_axes_swapped(int rank) {
  return with(with(all_axes(rank), rank - 1, rank - 2), rank - 2, rank - 1);
}

bool swaps_last_axes(const Step* step) {
  const Permute* permute = step != nullptr ? step->as<Permute>() : nullptr;
  return permute != nullptr && permute->order == with_last_axes_swapped(permute->order.rank());
}

Value swap_last_axes(Builder& b, const Value& x) {
  return b.permute(x, with_last_axes_swapped(x.rank()));
}

Shape matrix_shape(const Shape& shape) {
  return sublist(shape, std::max(shape.rank() - 2, 0), shape.rank());
}

Index matrix_count(const Shape& shape) {
  return element_count(sublist(shape, 0, std::max(shape.rank() - 2, 0)));
}

// Whether the step is a bare product of two computed operands.
bool is_plain_matmul(Builder& b, const Step* step) {
  if (step == nullptr || !step->is<MatMul>() || !can_take_epilogue(step)) return false;
  const Value right = b.value(step->inputs[1]);
  return right.dtype == DType::f32 && !b.is_constant(right) &&
         b.uniform_value(b.value(step->inputs[2])) == 0;
}

// Whether the step is a Reshape of the axes before the last two.
bool regroups_matrices(const Program& program, const Step& step) {
  return step.is<Reshape>() && matrix_shape(program.shape(step.inputs[0])) ==
                                   matrix_shape(program.shape(step.outputs[0]));
}

struct Scaled {
  ValueId value;
  double factor;
};

// `x * number` or `x / number`, for a factor that float32 holds well.
std::optional<Scaled> as_scaled(const Step* step) {
  const std::optional operation = Operation::of(step);
  if (!operation) return std::nullopt;
  const auto& [left, right, unused] = operation->arguments;
  std::optional<Scaled> found;
  if (operation->op == Op::multiply && left.value.has_value() != right.value.has_value()) {
    found = left.value ? Scaled{*left.value, right.number} : Scaled{*right.value, left.number};
  } else if (operation->op == Op::divide && left.value && !right.value) {
    found = {*left.value, 1 / right.number};
  }
  constexpr double bound = 0x1p12;
  return found && found->factor > 1 / bound && found->factor < bound ? found : std::nullopt;
}

// Keys or values, as they were before the steps that the primitive makes needless.
class CacheSource {
 public:
  CacheSource(Rewriter& rewriter, ValueId value, bool is_transposed, bool may_be_scaled)
      : rewriter_(rewriter), value_(value), is_transposed_(is_transposed) {
    while (const Step* step = rewriter.producer(value_)) {
      const std::optional scaled = may_be_scaled ? as_scaled(step) : std::nullopt;
      if (scaled) {
        factor *= scaled->factor;
      } else if (swaps_last_axes(step)) {
        is_transposed_ = !is_transposed_;
      } else if (!regroups_matrices(rewriter.program(), *step) && !repeats_heads(*step) &&
                 !widens_halves(*step)) {
        break;
      }
      value_ = step->inputs[0];
    }
  }

  Index matrices() const { return matrix_count(rewriter_.program().shape(value_)); }

  // As [batch,shared heads,keys,size].
  Value rows(Index batch) const {
    Builder& b = rewriter_.builder();
    const Value x = is_transposed_ ? swap_last_axes(b, b.value(value_)) : b.value(value_);
    return b.reshape(x, {batch, matrices() / batch, x.shape[x.rank() - 2], x.shape.back()});
  }

  double factor = 1;

 private:
  // Whether the step repeats each matrix several times in a row.
  bool repeats_heads(const Step& step) const {
    if (!step.is<Broadcast>()) return false;
    const Shape& before = rewriter_.program().shape(step.inputs[0]);
    const Shape& after = rewriter_.program().shape(step.outputs[0]);
    const int axis = after.rank() - 3;
    return axis >= 0 && without(before, axis) == without(after, axis);
  }

  bool widens_halves(const Step& step) const {
    const std::optional cast = Operation::of(&step);
    return cast && cast->op == Op::cast && rewriter_.program().dtype(step.inputs[0]) == DType::f16;
  }

  Rewriter& rewriter_;
  ValueId value_;
  bool is_transposed_;
};

// Goes back from the attention weights to the matmul that gives the scores.
class ScoreMatcher {
 public:
  ScoreMatcher(Rewriter& rewriter, ValueId weights) : rewriter_(rewriter), value_(weights) {}

  // Gives that matmul, or null.
  const Step* match() {
    skip_regrouping();
    const bool clears_nan = skip_clearing_of_nan();
    const Step* softmax = clears_nan ? rewriter_.producer(value_) : current();
    if (softmax == nullptr || !softmax->is<Softmax>() ||
        softmax->as<Softmax>()->axis != rewriter_.program().shape(value_).rank() - 1) {
      return nullptr;
    }
    go_back(softmax, softmax->inputs[0]);
    while (take_term()) continue;
    take_soft_cap();
    const Step* matmul = current();
    if (!is_plain_matmul(rewriter_.builder(), matmul) || is_exact(matmul->primitive))
      return nullptr;
    steps.push_back(matmul);
    return matmul;
  }

  // How many heads a sample has: as the terms see it, if there are any.
  Index heads(const Shape& scores) const {
    const Shape& shape = terms_.empty() ? scores : rewriter_.program().shape(terms_[0].value);
    return shape.rank() > 2 ? shape[shape.rank() - 3] : 1;
  }

  // The sum of the terms, no larger than they are. Each is in the scores' shape at its own step.
  std::optional<Value> bias(Index heads) const {
    Builder& b = rewriter_.builder();
    std::optional<Value> sum;
    for (std::size_t number = terms_.size(); number-- > 0;) {
      const Term& term = terms_[number];
      const Value x = with_four_axes(term.value, heads);
      if (!term.mask) {
        sum = sum ? b.add(*sum, x) : x;
        continue;
      }
      const Value kept = sum ? *sum : b.full(DType::f32, {}, 0);
      sum = term.masks_if_true ? b.select(x, *term.mask, kept) : b.select(x, kept, *term.mask);
    }
    return sum;
  }

  Attention attention;
  SmallVector<const Step*, 8> steps;  // Those that have been matched, from the last to the first.

 private:
  // What is added to the scores, or else the condition under which `mask` replaces them.
  struct Term {
    ValueId value;
    std::optional<double> mask{};
    bool masks_if_true = false;
  };

  const Step* current() const { return rewriter_.sole_producer(value_); }

  void go_back(const Step* step, ValueId input) {
    steps.push_back(step);
    value_ = input;
  }

  void skip_regrouping() {
    for (const Step* step = current(); step && regroups_matrices(rewriter_.program(), *step);
         step = current()) {
      value_ = step->inputs[0];
    }
  }

  // PyTorch exports its safe softmax as `isnan(x) ? 0 : x`.
  bool skip_clearing_of_nan() {
    const std::optional choice = Operation::of(current());
    if (!choice || choice->op != Op::select) return false;
    const auto& [condition, if_nan, x] = choice->arguments;
    const std::optional negation = Operation::behind(rewriter_, condition.value, Op::bit_not);
    const std::optional test =
        negation ? Operation::behind(rewriter_, negation->arguments[0].value, Op::equal)
                 : std::nullopt;
    if (!test || !x.value || if_nan.value || if_nan.number != 0 ||
        test->arguments[0].value != x.value || test->arguments[1].value != x.value) {
      return false;
    }
    go_back(current(), *x.value);
    attention.nan_rows = NanRows::zero;
    return true;
  }

  bool take_term() {
    skip_regrouping();
    const std::optional operation = Operation::of(current());
    if (!operation) return false;
    const auto& [first, second, third] = operation->arguments;
    if (operation->op == Op::add && first.value && second.value) {
      const bool is_first = leads_to_matmul(*first.value);
      terms_.push_back({is_first ? *second.value : *first.value});
      go_back(current(), is_first ? *first.value : *second.value);
      return true;
    }
    if (operation->op != Op::select || second.value.has_value() == third.value.has_value()) {
      return false;
    }
    const double mask = second.value ? third.number : second.number;
    if (!(mask <= masking_bias)) return false;
    terms_.push_back({first.value.value(), mask, third.value.has_value()});
    go_back(current(), second.value ? *second.value : *third.value);
    return true;
  }

  // Tells the scores from what is added to them.
  bool leads_to_matmul(ValueId value, int patience = 8) const {
    const Step* step = rewriter_.sole_producer(value);
    if (step == nullptr || patience == 0) return false;
    const auto leads = [&](ValueId input) { return leads_to_matmul(input, patience - 1); };
    return step->is<MatMul>() ||
           (step->is<Map, Reshape>() && std::ranges::any_of(step->inputs, leads));
  }

  double take_factors() {
    double factor = 1;
    skip_regrouping();
    while (const std::optional scaled = as_scaled(current())) {
      factor *= scaled->factor;
      go_back(current(), scaled->value);
      skip_regrouping();
    }
    return factor;
  }

  // And the scale. `outer * tanh(inner * x)` is a cap of `outer`, on a scale of both factors.
  void take_soft_cap() {
    double factor = take_factors();
    if (const std::optional cap = Operation::of(current()); cap && cap->op == Op::tanh) {
      attention.soft_cap = static_cast<float>(factor);
      go_back(current(), cap->arguments[0].value.value());
      factor *= take_factors();
    }
    attention.scale = static_cast<float>(factor);
  }

  // It stays compact along each axis that it is repeated along, as far as four axes can say so.
  Value with_four_axes(ValueId term, Index heads) const {
    Builder& b = rewriter_.builder();
    const Shape& full = rewriter_.program().shape(term);
    const Value compact = rewriter_.compact_form(term);
    const Shape matrix = matrix_shape(compact.shape);
    const int head_axis = full.rank() - 3;
    const bool has_heads = head_axis >= 0 && full[head_axis] == heads;
    const Index own_heads = has_heads ? compact.shape[head_axis] : 1;
    if (matrix_count(compact.shape) == own_heads) {
      return b.reshape(compact, {1, own_heads, matrix[0], matrix[1]});
    }
    Shape spread = with(with(full, head_axis + 1, matrix[0]), head_axis + 2, matrix[1]);
    if (has_heads) spread[head_axis] = own_heads;
    return b.reshape(
        b.broadcast(compact, spread),
        {matrix_count(full) / heads, has_heads ? own_heads : heads, matrix[0], matrix[1]});
  }

  Rewriter& rewriter_;
  ValueId value_;
  SmallVector<Term, 2> terms_;  // From the last to the first.
};

// The last matmul is `weights V`, or its transpose, as in models that keep their channels first.
std::optional<Value> recognize_attention(Rewriter& rewriter, const Step& step) {
  Builder& b = rewriter.builder();
  if (!is_plain_matmul(b, &step)) return std::nullopt;
  const Step* swap = rewriter.sole_producer(step.inputs[1]);
  const bool is_transposed =
      swaps_last_axes(swap) && rewriter.producer_if<Softmax>(swap->inputs[0]) != nullptr;
  ScoreMatcher matcher(rewriter, is_transposed ? swap->inputs[0] : step.inputs[0]);
  const Step* scores = matcher.match();
  if (scores == nullptr) return std::nullopt;

  const std::optional scaled = as_scaled(rewriter.sole_producer(scores->inputs[0]));
  const Value queries = b.value(scaled ? scaled->value : scores->inputs[0]);
  const CacheSource keys(rewriter, scores->inputs[1], true, /*may_be_scaled=*/true);
  const CacheSource values(rewriter, step.inputs[is_transposed ? 0 : 1], is_transposed, false);
  const Index heads = matcher.heads(queries.shape);
  const Index batch = matrix_count(queries.shape) / heads;
  const Shape result = b.value(step.outputs[0]).shape;
  if (matrix_count(result) != batch * heads || keys.matrices() != values.matrices() ||
      keys.matrices() % batch != 0) {
    return std::nullopt;
  }
  Attention attention = matcher.attention;
  attention.scale =
      static_cast<float>(attention.scale * keys.factor * (scaled ? scaled->factor : 1));
  const Shape rows = matrix_shape(queries.shape);
  Value y = emit_attention(b, attention,
                           {b.reshape(queries, {batch, heads, rows[0], rows[1]}), keys.rows(batch),
                            values.rows(batch), matcher.bias(heads)});
  if (!rewriter.emitted_steps_are_supported()) return std::nullopt;
  std::ranges::reverse(matcher.steps);
  for (const Step* each : matcher.steps) rewriter.absorb_nodes_of(*each);
  if (is_transposed) y = swap_last_axes(b, y);
  return b.reshape(y, result);
}

}  // namespace

std::span<const Rule> attention_rules() {
  static constexpr Rule table[] = {
      {"recognize_attention", kinds<MatMul>, recognize_attention, Phase::recognize},
  };
  return table;
}

}  // namespace falconet
