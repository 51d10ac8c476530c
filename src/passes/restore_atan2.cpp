#include "passes/restore_atan2.h"

#include <bit>
#include <numbers>

#include "passes/operation.h"

namespace falconet {
namespace {

// At a power of two all engines give the exact zero, and so agree on what the file says.
bool comes_from_inexact_transform(const Rewriter& rewriter, ValueId value) {
  const Step* step = rewriter.producer(value);
  while (step != nullptr && step->is<Reshape, Permute, Slice>())
    step = rewriter.producer(step->inputs[0]);
  if (step == nullptr || !step->is<Fourier>()) return false;
  const Program& program = rewriter.program();
  const Shape& signals = program.shape(step->inputs[0]);
  const Index length = step->as<Fourier>()->hop > 0 ? program.shape(step->inputs[1])[0]
                                                    : signals[signals.rank() - 2];
  return signals.back() == 1 && !std::has_single_bit(static_cast<std::uint64_t>(length));
}

// `0 < y ? angle + pi : angle - pi`, where the angle is `atan(y / x)`.
std::optional<Value> include_zero(Rewriter& rewriter, const Step& step) {
  const std::optional choice = Operation::of(&step);
  if (!choice || choice->op != Op::select) return std::nullopt;
  const auto& [condition, above, below] = choice->arguments;
  const std::optional test = Operation::behind(rewriter, condition.value, Op::less);
  const std::optional sum = Operation::behind(rewriter, above.value, Op::add);
  if (!test || !sum || !Operation::behind(rewriter, below.value, Op::subtract)) return std::nullopt;
  const std::optional angle = Operation::behind(rewriter, sum->arguments[0].value, Op::atan);
  const std::optional ratio =
      angle ? Operation::behind(rewriter, angle->arguments[0].value, Op::divide) : std::nullopt;
  const auto& [zero, y, unused] = test->arguments;
  if (!ratio || zero.value || zero.number != 0 || !y.value ||
      ratio->arguments[0].value != y.value ||
      static_cast<float>(sum->arguments[1].number) != std::numbers::pi_v<float> ||
      !comes_from_inexact_transform(rewriter, *y.value)) {
    return std::nullopt;
  }
  Builder& b = rewriter.builder();
  return b.select(b.map(Op::less_equal, {0, b.value(*y.value)}), b.value(above.value.value()),
                  b.value(below.value.value()));
}

}  // namespace

void restore_atan2(Program& program, const PassContext& context) {
  if (std::ranges::any_of(program.steps, &Step::is<Fourier>))
    Rewriter::run(program, context, {kinds<Map>, &include_zero});
}

}  // namespace falconet
