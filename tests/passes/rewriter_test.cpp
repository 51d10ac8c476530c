// What the driver promises to any rule, and what becomes of steps that a back end lacks.
#include "passes/rewriter.h"

#include <array>

#include "backends/cpu/backend.h"
#include "backends/reference/backend.h"
#include "passes/operation.h"
#include "support/sketch.h"

namespace falconet::testing {
namespace {

// Replaces one unary operation with another.
auto replacing(Op from, Op to) {
  return [=](Rewriter& rewriter, const Step& step) -> std::optional<Value> {
    const std::optional operation = Operation::of(&step);
    if (!operation || operation->op != from) return std::nullopt;
    return rewriter.builder().map(to, {rewriter.builder().value(step.inputs[0])});
  };
}

// The operations that two rewrites leave of an elementwise design.
std::vector<Op> rewritten(const Design& design, const auto& first, const auto& second) {
  const std::array<Rewriter::Rewrite, 2> rewrites = {{{kinds<Map>, first}, {kinds<Map>, second}}};
  const Target target(reference::make_backend());
  BuiltDesign built(design, target);
  Program& program = built.program;
  Rewriter::run_all(program, {built.compiler, *target.backend, target.is_enabled}, rewrites);
  std::vector<Op> operations(program.steps.size());
  std::ranges::transform(program.steps, operations.begin(),
                         [](const Step& step) { return step.as<Map>()->expression.back().op; });
  return operations;
}

Value sine(Sketch& b) {
  return b.map(Op::sin, {b.random_input({4})});
}

TEST(Rewriter, OffersWhatOneRuleEmitsToThoseBeforeIt) {
  const auto first = replacing(Op::cos, Op::tan);
  const auto second = replacing(Op::sin, Op::cos);
  EXPECT_EQ(rewritten(sine, first, second), std::vector{Op::tan});
}

TEST(Rewriter, EndsWhenTwoRulesUndoEachOther) {
  const auto forth = replacing(Op::sin, Op::cos);
  const auto back = replacing(Op::cos, Op::sin);
  EXPECT_EQ(rewritten(sine, forth, back), std::vector{Op::sin});
}

TEST(Rewriter, RefusesAStepsOwnOutputAsItsReplacement) {
  const auto itself = [](Rewriter& rewriter, const Step& step) -> std::optional<Value> {
    return rewriter.builder().value(step.outputs[0]);
  };
  EXPECT_THROW(rewritten(sine, itself, itself), Error);
}

TEST(Rewriter, ForgetsTheReadersThatARuleHasRemoved) {
  // exp(log(x)) is x, which leaves the sine with the root for its only reader.
  const auto cancel = [](Rewriter& rewriter, const Step& step) -> std::optional<Value> {
    const Step* log = rewriter.producer(step.inputs[0]);
    if (step.as<Map>()->expression.back().op != Op::exp) return std::nullopt;
    return rewriter.builder().value(log->inputs[0]);
  };
  std::vector<bool> had_one_reader;
  const auto observe = [&](Rewriter& rewriter, const Step& step) -> std::optional<Value> {
    had_one_reader.push_back(rewriter.has_one_reader(step.inputs[0]));
    return std::nullopt;
  };
  const Design design = [](Sketch& b) {
    return b.map(Op::sqrt, {b.map(Op::exp, {b.map(Op::log, {sine(b)})})});
  };
  EXPECT_EQ(rewritten(design, cancel, observe), (std::vector{Op::sin, Op::sqrt}));
  EXPECT_EQ(had_one_reader, std::vector<bool>(3, true));
}

// The CPU without some kinds of primitive.
class Lacking final : public Backend {
 public:
  explicit Lacking(PrimitiveKinds lacks) : lacks_(lacks) {}

  std::string name() const override { return "lacking"; }
  BackendTraits traits() const override { return cpu_->traits(); }
  bool supports(const Program& program, const Step& step) const override {
    return (kind_of(step.primitive) & lacks_) == 0 && cpu_->supports(program, step);
  }
  StepTraits traits(const Program& program, const Step& step) const override {
    return cpu_->traits(program, step);
  }
  bool may_overwrite(const Program& program, const Step& step, std::size_t input) const override {
    return cpu_->may_overwrite(program, step, input);
  }
  std::unique_ptr<Executable> compile(const Program& program,
                                      const CompileContext& context) const override {
    return cpu_->compile(program, context);
  }

 private:
  PrimitiveKinds lacks_;
  std::shared_ptr<const Backend> cpu_ = cpu::make_backend("");
};

// Checks the result against the reference too.
std::string steps_without(PrimitiveKinds lacks, const Design& design, double tolerance) {
  const Outcome outcome = execute(design, Target(std::make_shared<Lacking>(lacks)));
  EXPECT_TRUE(agrees(outcome, execute_on_reference(design), tolerance));
  return outcome.primitives();
}

Value constant_bytes(Sketch& b, const Shape& shape, float lowest = 0) {
  return b.cast(b.weights(shape, lowest, 255), DType::u8);
}

TEST(Decomposition, AnIntegerMatMulBecomesFloatOnesThatStillSumExactly) {
  const Design design = [](Sketch& b) {
    // The sums pass 2^24, from where float32 skips the odd numbers.
    const Value x = b.cast(b.random_input({3, 500}, 230, 255), DType::u8);
    return b.emit(IntegerMatMul{},
                  {x, constant_bytes(b, {500, 21}, 230), b.full(DType::f32, {21}, 0),
                   b.full(DType::f32, {21}, 1), b.map(Op::floor, {b.weights({21}, 0, 9)}),
                   b.full(DType::f32, {}, 3)},
                  {DType::i32, {3, 21}});
  };
  EXPECT_EQ(steps_without(0, design, 0), "Map IntegerMatMul");
  EXPECT_EQ(steps_without(kinds<IntegerMatMul>, design, 0), "Map MatMul Map MatMul Map Map");
}

TEST(Decomposition, ABlockMatMulBecomesAMatMulOfDequantizedWeights) {
  const Design design = [](Sketch& b) {
    const Value rows = b.emit(
        DequantizeBlocks{4, 16},
        {constant_bytes(b, {21, 24}), b.weights({21, 3}, -0.1F, 0.1F), b.weights({21, 3}, 0, 15)},
        {DType::f32, {21, 48}});
    const Value y = b.matmul(b.random_input({5, 48}), b.permute(rows, {1, 0}));
    return b.relu(b.add(b.multiply(y, b.weights({21})), b.weights({21})));
  };
  EXPECT_EQ(steps_without(0, design, 1e-4), "BlockMatMul");
  EXPECT_EQ(steps_without(kinds<BlockMatMul>, design, 1e-4), "MatMul");
}

TEST(Decomposition, DynamicQuantizationBecomesReductionsAndMaps) {
  const Design design = [](Sketch& b) {
    const Value x = b.random_input({5, 48}, -1, 3);
    const Value choice = b.emit(ChooseQuantization{}, {x}, {DType::f32, {2}});
    const auto part = [&](Index number) { return b.reshape(b.slice(choice, 0, number, 1), {}); };
    return b.emit(Quantize{}, {x, part(0), part(1)}, {DType::u8, x.shape});
  };
  EXPECT_EQ(steps_without(0, design, 0), "ChooseQuantization Quantize");
  EXPECT_EQ(steps_without(kinds<ChooseQuantization, Quantize>, design, 0).find("Quant"),
            std::string::npos);
}

TEST(Decomposition, OnlyTheIntegerStepsThatABackEndSupportsAreMade) {
  const Design design = [](Sketch& b) {
    const Value steps = b.map(Op::round, {b.divide(b.image({1, 8, 5, 7}), 0.01)});
    const Value bytes = b.cast(b.clamp(b.add(steps, 128), 0, 255), DType::u8);
    const Value x = b.multiply(b.subtract(b.cast(bytes, DType::f32), 128), 0.01);
    const Value weights = b.cast(constant_bytes(b, {8, 8, 1, 1}), DType::f32);
    return b.channels_last(b.conv(x, weights, std::nullopt, {square(1)}, {5, 7}));
  };
  EXPECT_EQ(steps_without(0, design, 1e-4), "Quantize IntegerConv");
  EXPECT_EQ(steps_without(kinds<Quantize>, design, 1e-4), "Map IntegerConv");
  EXPECT_EQ(steps_without(kinds<IntegerConv>, design, 1e-4), "Quantize Map Conv");
}

}  // namespace
}  // namespace falconet::testing
