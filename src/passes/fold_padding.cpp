// Turns zeros concatenated around a convolution's input into its own padding.
//
// Pools are left alone: a zero can win a maximum, and counts in an average.
#include "passes/passes.h"
#include "passes/rewriter.h"

namespace falconet {
namespace {

bool is_all_zeros(const Program& program, ValueId value, Evaluator& evaluator) {
  const ConstantPtr& constant = program.constant(value);
  return constant && uniform_value(*constant, evaluator) == 0.0;
}

// Takes one border of zeros off the convolution's input, if there is one.
bool absorb_border(const Rewriter& rewriter, Step& conv, Evaluator& evaluator) {
  const Step* concat = rewriter.producer_if<Concat>(conv.inputs[0]);
  if (concat == nullptr || concat->as<Concat>()->axis < 2) return false;
  const Program& program = rewriter.program();
  const Index axis = concat->as<Concat>()->axis;

  WindowAxis& window = std::get<Conv>(conv.primitive).window.at(static_cast<std::size_t>(axis - 2));
  WindowAxis widened = window;
  std::optional<ValueId> image;
  for (const ValueId part : concat->inputs) {
    if (is_all_zeros(program, part, evaluator)) {
      (image ? widened.pad_after : widened.pad_before) += program.shape(part)[axis];
    } else if (image) {
      return false;
    } else {
      image = part;
    }
  }
  if (!image) return false;
  window = widened;
  conv.inputs[0] = *image;
  conv.absorb_nodes(*concat);
  return true;
}

}  // namespace

void fold_padding(Program& program, const PassContext& context) {
  const auto fold = [&](Rewriter& rewriter, const Step& step) -> std::optional<Value> {
    const auto* conv = step.as<Conv>();
    if (conv == nullptr || conv->transposed || !rewriter.producer_if<Concat>(step.inputs[0])) {
      return std::nullopt;
    }
    Step folded = step;
    while (absorb_border(rewriter, folded, context.build)) {
    }
    return rewriter.emit_again(std::move(folded));
  };
  Rewriter::apply(program, context.build, fold);
}

}  // namespace falconet
