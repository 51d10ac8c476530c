// Folds per-channel scales and shifts after a Conv or MatMul into its weights and bias. This is
// what removes batch normalisation. A scale before a MatMul moves to its smaller side.
#include "passes/passes.h"
#include "passes/rewriter.h"

namespace falconet {
namespace {

// `result op amount`, where the product's result is the operation's argument number `side`.
std::optional<Value> fold_into(Rewriter& rewriter, const Operation& operation, std::size_t side) {
  const std::optional result = operation.arguments.at(side).value;
  if (!result || !rewriter.has_one_reader(*result)) return std::nullopt;
  const Step* producer = rewriter.producer(*result);
  const Expression* epilogue = producer != nullptr ? epilogue_of(producer->primitive) : nullptr;
  if (epilogue == nullptr || !epilogue->empty() || is_exact(producer->primitive))
    return std::nullopt;

  Builder& b = rewriter.builder();
  Step product = *producer;
  const Value weights = b.value(product.inputs[1]);
  const Value bias = b.value(product.inputs[2]);
  const bool is_conv = product.as<Conv>() != nullptr;
  const Operation::Argument& other = operation.arguments.at(1 - side);
  const bool scales = operation.op == Op::multiply || operation.op == Op::divide;
  // A bare number may come from a size, and would then have the weights packed for each one.
  // Weights in blocks would have to be widened.
  const bool keeps_packing = (other.value || rewriter.program().sizes_are_fixed) &&
                             blocks_behind(rewriter.program().constant(weights.id)) == nullptr;
  if (!is_float(bias.dtype) || !b.is_constant(bias) ||
      (scales && !(b.is_constant(weights) && keeps_packing))) {
    return std::nullopt;
  }

  const Index channel_axis = is_conv ? 1 : b.value(*result).rank() - 1;
  const std::optional amount = constant_along(b, rewriter.program(), other, channel_axis, bias);
  if (!amount) return std::nullopt;
  if (scales) {
    const Value factors = is_conv ? b.reshape(*amount, {amount->count(), 1, 1, 1}) : *amount;
    product.inputs[1] = b.map(operation.op, {weights, factors}).id;
  }
  product.inputs[2] = b.map(operation.op, {bias, *amount}).id;
  return rewriter.emit_again(std::move(product));
}

// PyTorch's attention scales both the queries and the keys, and a decoder has far more keys.
std::optional<Value> move_scale_left(Rewriter& rewriter, const Step& step) {
  const Value left = rewriter.value(step.inputs[0]);
  const Value right = rewriter.value(step.inputs[1]);
  const std::optional scaling = Operation::of(rewriter.producer(right.id));
  Builder& b = rewriter.builder();
  if (!scaling || scaling->op != Op::multiply || !scaling->arguments[0].value ||
      scaling->arguments[1].value || !is_float(right.dtype) || b.is_constant(left) ||
      left.count() > right.count() || !rewriter.has_one_reader(right.id)) {
    return std::nullopt;
  }
  Step product = step;
  product.absorb_nodes(*rewriter.producer(right.id));
  product.inputs[1] = *scaling->arguments[0].value;
  product.inputs[0] = b.multiply(left, scaling->arguments[1].number).id;
  return rewriter.emit_again(std::move(product));
}

std::optional<Value> fold(Rewriter& rewriter, const Step& step) {
  if (step.as<MatMul>() != nullptr) return move_scale_left(rewriter, step);
  const std::optional operation = Operation::of(&step);
  if (!operation) return std::nullopt;
  const Op op = operation->op;
  const bool commutes = op == Op::add || op == Op::multiply;
  if (!commutes && op != Op::subtract && op != Op::divide) return std::nullopt;
  if (std::optional folded = fold_into(rewriter, *operation, 0)) return folded;
  return commutes ? fold_into(rewriter, *operation, 1) : std::nullopt;
}

}  // namespace

void fold_affine(Program& program, const PassContext& context) {
  Rewriter::apply(program, context.build, &fold);
}

}  // namespace falconet
