// Makes one product in int32 of an integer one that lowering has cut into runs of depth, each short
// enough for float32 to sum exactly.
#include "passes/dequantized.h"
#include "passes/passes.h"

namespace falconet {
namespace {

// The product of some columns of `left` with the same rows of `right`.
struct Run {
  ValueId left;
  ConstantPtr right;
  Range depth;
};

// The indices that a step keeps along `axis`, if it is a Slice that keeps all of the others.
std::optional<Range> cut_along(const Primitive& step, const Shape& from, const Shape& to,
                               Index axis) {
  const auto* slice = std::get_if<Slice>(&step);
  if (slice == nullptr || slice->steps != AxisList::filled(to.rank(), 1) ||
      without(from, axis) != without(to, axis)) {
    return std::nullopt;
  }
  return Range{slice->starts[axis], slice->starts[axis] + to[axis]};
}

std::optional<Run> run_of_product(const Rewriter& rewriter, const Step& product,
                                  Evaluator& evaluator) {
  const Program& program = rewriter.program();
  const Step* left = rewriter.producer(product.inputs[0]);
  const ConstantPtr& right = program.constant(product.inputs[1]);
  const ConstantPtr& bias = program.constant(product.inputs[2]);
  if (left == nullptr || left->inputs.empty() || !right || right->recipe() == nullptr ||
      right->type.shape.rank() != 2 || !bias || uniform_value(*bias, evaluator) != 0.0) {
    return std::nullopt;
  }
  const ConstantPtr& whole = right->recipe()->operands[0];
  const Shape& shape = program.shape(product.inputs[0]);
  const std::optional columns =
      cut_along(left->primitive, program.shape(left->inputs[0]), shape, shape.rank() - 1);
  const std::optional rows =
      cut_along(right->recipe()->primitive, whole->type.shape, right->type.shape, 0);
  if (!columns || !rows || columns->begin != rows->begin) return std::nullopt;
  return Run{left->inputs[0], whole, *rows};
}

class RunJoiner {
 public:
  explicit RunJoiner(Evaluator& evaluator) : evaluator_(evaluator) {}

  std::optional<Value> replace(Rewriter& rewriter, const Step& step) {
    if (rewriter.program().dtype(step.outputs[0]) != DType::i32) return std::nullopt;
    const std::optional operation = Operation::of(&step);
    const std::optional run = operation ? run_of(rewriter, *operation) : std::nullopt;
    if (!run) return std::nullopt;
    runs_.emplace(step.outputs[0], *run);

    Builder& b = rewriter.builder();
    const Value left = b.value(run->left);
    const Value right = b.constant(run->right);
    if (run->depth.size() != right.shape[0] || run->depth.size() != left.shape.back()) {
      return std::nullopt;
    }
    // Unless it goes on to become an IntegerMatMul, the runs in float32 are faster.
    Dequantizations dequantizations(rewriter);
    const std::array sides = {b.cast(left, DType::i32), b.cast(right, DType::i32)};
    if (!dequantizations.activations(sides[0]) || !dequantizations.weights(sides[1], 1)) {
      return std::nullopt;
    }
    return b.matmul(sides[0], sides[1]);
  }

 private:
  std::optional<Run> run_of(const Rewriter& rewriter, const Operation& operation) const {
    const auto& [first, second, third] = operation.arguments;
    if (operation.op == Op::cast && first.value) {
      const Step* product = rewriter.producer_if<MatMul>(*first.value);
      return product != nullptr ? run_of_product(rewriter, *product, evaluator_) : std::nullopt;
    }
    if (operation.op != Op::add || !first.value || !second.value || !runs_.contains(*first.value) ||
        !runs_.contains(*second.value)) {
      return std::nullopt;
    }
    const Run& head = runs_.at(*first.value);
    const Run& tail = runs_.at(*second.value);
    if (head.left != tail.left || head.right != tail.right || head.depth.end != tail.depth.begin) {
      return std::nullopt;
    }
    return Run{head.left, head.right, {head.depth.begin, tail.depth.end}};
  }

  Evaluator& evaluator_;
  std::unordered_map<ValueId, Run> runs_;
};

}  // namespace

void rejoin_integer_sums(Program& program, const PassContext& context) {
  if (!context.backend.computes_in_integers() || !has_bytes(program)) return;
  RunJoiner joiner(context.build);
  Rewriter::apply(program, context.build, [&](Rewriter& rewriter, const Step& step) {
    return joiner.replace(rewriter, step);
  });
}

}  // namespace falconet
