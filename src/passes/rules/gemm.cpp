// Rules that fold scales and shifts into a convolution or a matmul, which removes batch
// normalization, and that move work to the cheaper side of a matmul.
#include "passes/rules/rules.h"

namespace falconet {
namespace {

// `gemm op amount`, where the amount is a constant for each output channel.
std::optional<Value> fold_amount(Rewriter& rewriter, const Operation& operation) {
  const auto& [result, other, unused] = operation.arguments;
  const Step* producer = result.value ? rewriter.sole_producer(*result.value) : nullptr;
  if (!can_take_epilogue(producer) || is_exact(producer->primitive)) return std::nullopt;
  Builder& b = rewriter.builder();
  const Value bias = b.value(producer->inputs[2]);
  const std::size_t scaled_input = producer->is<BlockMatMul>() ? block_input::scales : 1;
  const Value weights = b.value(producer->inputs[scaled_input]);
  const bool scales = operation.op == Op::multiply || operation.op == Op::divide;
  // A bare number may come from a size, and the weights would then be packed for each size.
  const bool keeps_packing = other.value || rewriter.program().sizes_are_fixed;
  if (!is_float(bias.dtype) || !b.is_constant(bias) ||
      (scales && !(b.is_constant(weights) && keeps_packing))) {
    return std::nullopt;
  }

  const Index channel_axis = producer->is<Conv>() ? 1 : b.value(*result.value).rank() - 1;
  const std::optional amount = foldable_amount(rewriter, operation, channel_axis, bias);
  if (!amount) return std::nullopt;
  Step gemm = *producer;
  if (scales) {
    const Shape first_axis = with(Shape::filled(weights.rank(), 1), 0, amount->count());
    const Value factors = gemm.is<MatMul>() ? *amount : b.reshape(*amount, first_axis);
    gemm.inputs[scaled_input] = b.map(operation.op, {weights, factors}).id;
  }
  gemm.inputs[2] = b.map(operation.op, {bias, *amount}).id;
  return rewriter.emit_again(std::move(gemm));
}

// A per-channel scale or shift of the result joins the weights and the bias.
std::optional<Value> fold_affine(Rewriter& rewriter, const Step& step) {
  const std::optional operation = Operation::of(&step);
  if (!operation || operation->op < Op::add || operation->op > Op::divide) return std::nullopt;
  return operation->either_way([&](const Operation& each) { return fold_amount(rewriter, each); });
}

// A scale on a MatMul's right side moves to its left, if that is smaller. PyTorch's attention
// scales both the queries and the keys, and a decoder has far more keys.
std::optional<Value> move_scale_left(Rewriter& rewriter, const Step& step) {
  Builder& b = rewriter.builder();
  const Value left = b.value(step.inputs[0]);
  const Value right = b.value(step.inputs[1]);
  const std::optional scaling = Operation::behind(rewriter, right.id, Op::multiply);
  if (!scaling || !scaling->arguments[0].value || scaling->arguments[1].value) return std::nullopt;
  // A larger scale could overflow the other side, and a much smaller one underflow it.
  constexpr double least_scale = 1.0 / 1024;
  const double scale = scaling->arguments[1].number;
  if (!(scale >= least_scale && scale <= 1) || is_exact(step.primitive) || b.is_constant(left) ||
      left.count() > right.count() || !rewriter.has_one_reader(right.id)) {
    return std::nullopt;
  }
  Step matmul = step;
  matmul.absorb_nodes(*rewriter.producer(right.id));
  matmul.inputs[1] = *scaling->arguments[0].value;
  matmul.inputs[0] = b.multiply(left, scale).id;
  return rewriter.emit_again(std::move(matmul));
}

Axes last_two_swapped(int rank) {
  Axes order = all_axes(rank);
  std::swap(order[rank - 2], order[rank - 1]);
  return order;
}

bool transposes_matrices(const Step* step) {
  const auto* permute = step != nullptr ? step->as<Permute>() : nullptr;
  return permute != nullptr && permute->order == last_two_swapped(permute->order.rank());
}

// (W x^T)^T is x W^T, which has no transposes to run, and its weights on the side that is packed.
std::optional<Value> move_weights_right(Rewriter& rewriter, const Step& step) {
  const Step* matmul =
      transposes_matrices(&step) ? rewriter.sole_producer(step.inputs[0]) : nullptr;
  if (!can_take_epilogue(matmul) || !matmul->is<MatMul>() || is_exact(matmul->primitive)) {
    return std::nullopt;
  }
  Builder& b = rewriter.builder();
  const Step* right = rewriter.producer(matmul->inputs[1]);
  if (right != nullptr && right->is<Reshape>()) right = rewriter.producer(right->inputs[0]);
  ConstantPtr weights = rewriter.program().constant(matmul->inputs[0]);
  if (!weights || !transposes_matrices(right) || b.uniform_value(b.value(matmul->inputs[2])) != 0) {
    return std::nullopt;
  }
  // A matrix that is computed may depend on sizes, and would be packed for each.
  while (weights->recipe() &&
         (kind_of(weights->recipe()->primitive) & kinds<Reshape, Broadcast>) != 0) {
    weights = weights->recipe()->operands.front();
  }
  const Shape left = b.value(matmul->inputs[0]).shape;
  if (weights->recipe() || weights->type.shape != sublist(left, left.rank() - 2, left.rank())) {
    return std::nullopt;
  }
  const Value columns = b.value(matmul->inputs[1]);
  const Value rows = b.permute(columns, last_two_swapped(columns.rank()));
  const Value y = b.matmul(rows, b.permute(b.constant(weights), {1, 0}));
  return b.reshape(y, b.value(step.outputs[0]).shape);
}

}  // namespace

std::span<const Rule> gemm_rules() {
  static constexpr Rule table[] = {
      {"fold_affine", kinds<Map>, fold_affine},
      {"move_scale_left", kinds<MatMul>, move_scale_left},
      {"move_weights_right", kinds<Permute>, move_weights_right},
  };
  return table;
}

}  // namespace falconet
