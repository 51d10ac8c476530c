// A rule that finds SiLU, hard-swish and GELU spelled out in a fused Map. Each is x times a gate
// of x.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "passes/rules/rules.h"

namespace falconet {
namespace {

// Exporters write their constants with anything from five digits up.
bool is_close(double value, double expected) {
  return std::abs(value - expected) <= 2e-5 * std::abs(expected);
}

// `scale * product(factors) + shift`, where the factors are instructions.
struct Term {
  std::vector<std::size_t> factors{};
  double scale = 1;
  double shift = 0;

  bool is(const std::vector<std::size_t>& expected, double by, double plus = 0) const {
    return factors == expected && is_close(scale, by) && is_close(shift, plus);
  }
};

struct Activation {
  Op op;
  double gate_height;  // The gate rises from zero to this.
};

class GateMatcher {
 public:
  explicit GateMatcher(const Expression& expression) : expression_(expression) {}

  Term product(std::size_t place) const {
    Term term;
    multiply_in(place, term);
    return term;
  }

  std::optional<Activation> gate_of(std::size_t gate, std::size_t x) const {
    const Instruction& outer = expression_[gate];
    const auto& [first, second, third] = outer.arguments;
    if (outer.op == Op::sigmoid && first == x) return Activation{Op::silu, 1};
    if (outer.op == Op::clamp && number(second) == 0.0 && number(third) > 0.0) {
      const double height = *number(third);
      if (affine(first).is({x}, height / 6, height / 2)) return Activation{Op::hard_swish, height};
    }
    const Term raised = affine(gate);
    if (raised.factors.size() != 1 || !is_close(raised.shift, raised.scale)) return std::nullopt;
    const Instruction& curve = expression_[raised.factors[0]];
    if (curve.op == Op::erf && product(curve.arguments[0]).is({x}, 1 / std::numbers::sqrt2)) {
      return Activation{Op::gelu, 2 * raised.scale};
    }
    if (curve.op == Op::tanh && is_gelu_cubic(curve.arguments[0], x)) {
      return Activation{Op::gelu_tanh, 2 * raised.scale};
    }
    return std::nullopt;
  }

 private:
  std::optional<double> number(std::size_t place) const {
    const Instruction& instruction = expression_[place];
    return instruction.op == Op::constant ? std::optional(instruction.constant) : std::nullopt;
  }

  void multiply_in(std::size_t place, Term& term) const {
    constexpr std::size_t most_factors = 4;  // Repeated squaring would double them each time.
    const Instruction& instruction = expression_[place];
    const auto& [first, second, third] = instruction.arguments;
    if (instruction.op == Op::constant) {
      term.scale *= instruction.constant;
    } else if (instruction.op == Op::multiply && term.factors.size() < most_factors) {
      multiply_in(first, term);
      multiply_in(second, term);
    } else if (instruction.op == Op::divide && number(second)) {
      multiply_in(first, term);
      term.scale /= *number(second);
    } else {
      term.factors.push_back(place);
    }
  }

  Term affine(std::size_t place) const {
    const Instruction& sum = expression_[place];
    for (std::size_t side = 0; sum.op == Op::add && side < 2; ++side) {
      if (const std::optional shift = number(sum.arguments.at(side))) {
        Term term = product(sum.arguments.at(1 - side));
        term.shift = *shift;
        return term;
      }
    }
    return product(place);
  }

  // sqrt(2 / pi) * (x + 0.044715 * x^3)
  bool is_gelu_cubic(std::size_t place, std::size_t x) const {
    const Term outer = product(place);
    if (outer.factors.size() != 1 || !is_close(outer.scale, std::sqrt(2 / std::numbers::pi))) {
      return false;
    }
    const Instruction& sum = expression_[outer.factors[0]];
    return sum.op == Op::add && sum.arguments[0] == x &&
           product(sum.arguments[1]).is({x, x, x}, 0.044715);
  }

  const Expression& expression_;
};

// The one instruction that gives the same as the one at `place`, if that is an activation.
std::optional<Instruction> activation_at(const Expression& expression, std::size_t place) {
  const Instruction& last = expression[place];
  if ((last.op != Op::multiply && last.op != Op::divide) || !is_float(last.dtype)) {
    return std::nullopt;
  }
  const GateMatcher match(expression);
  const Term term = match.product(place);
  for (std::size_t side = 0; term.factors.size() == 2 && side < 2; ++side) {
    const std::size_t x = term.factors[side];
    const std::optional activation = match.gate_of(term.factors[1 - side], x);
    if (activation && is_close(term.scale * activation->gate_height, 1)) {
      return Instruction{activation->op, last.dtype, {x}};
    }
  }
  return std::nullopt;
}

std::optional<Value> recognize_activations(Rewriter& rewriter, const Step& step) {
  const Expression& given = step.as<Map>()->expression;
  Expression changed;
  for (std::size_t place = 0; place < given.size(); ++place) {
    const std::optional activation = activation_at(changed.empty() ? given : changed, place);
    if (!activation) continue;
    if (changed.empty()) changed = given;
    changed[place] = *activation;
  }
  if (changed.empty()) return std::nullopt;
  remove_unused_instructions(changed);
  return rewriter.emit_again({Map{std::move(changed)}, step.inputs, step.outputs, step.nodes});
}

}  // namespace

std::span<const Rule> activation_rules() {
  static constexpr Rule table[] = {
      {"recognize_activations", kinds<Map>, recognize_activations, Phase::fuse},
  };
  return table;
}

}  // namespace falconet
