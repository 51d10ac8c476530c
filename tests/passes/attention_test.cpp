// Attention, in the ways that exporters spell it out, must become one step with the same numbers.
#include <gmock/gmock.h>

#include <limits>

#include "backends/cpu/backend.h"
#include "passes/optimized.h"

namespace falconet::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr float lowest_float = std::numeric_limits<float>::lowest();
constexpr Index query_count = 13;
constexpr Index key_count = 21;

auto is_fused() {
  return AllOf(HasSubstr("Attention"), Not(HasSubstr("Softmax")), Not(HasSubstr("MatMul")));
}

Value random_heads(Sketch& b, Index tokens, Index heads = 6) {
  return b.permute(b.random_input({2, tokens, heads, 8}), {0, 2, 1, 3});
}

Value transposed(Sketch& b, const Value& x) {
  return b.permute(x, {0, 1, 3, 2});
}

Value products(Sketch& b) {
  return b.matmul(random_heads(b, query_count), transposed(b, random_heads(b, key_count)));
}

Value attend_with(Sketch& b, const Value& weights) {
  return b.permute(b.matmul(weights, random_heads(b, key_count)), {0, 2, 1, 3});
}

Value random_flags(Sketch& b, const Shape& shape) {
  return b.map(Op::less, {b.random_input(shape), 0.5});
}

TEST(Attention, AScaleAndAMaskNeedNoOtherStep) {
  EXPECT_EQ(steps_of([](Sketch& b) {
              const Value mask = b.random_input({2, 1, 1, key_count});
              return attend_with(b, b.softmax(b.add(mask, b.divide(products(b), 3)), 3));
            }),
            "Attention");
}

TEST(Attention, RepeatedHeadsOfAHalfPrecisionCacheAreReadWhereTheyLie) {
  const Outcome outcome = optimized([](Sketch& b) {
    const auto cache = [&] {
      const Value stored = b.round_to(b.random_input({2, 2, 1, key_count, 8}), DType::f16);
      return b.widen(b.reshape(b.broadcast(stored, {2, 2, 3, key_count, 8}), {2, 6, key_count, 8}));
    };
    const Value scores =
        b.matmul(b.multiply(random_heads(b, 1), 0.6), b.multiply(transposed(b, cache()), 0.6));
    return b.matmul(b.softmax(scores, 3), cache());
  });
  EXPECT_EQ(outcome.primitives(), "Map Map Attention");
  EXPECT_EQ(outcome.steps.back().input_shapes[1], (Shape{2, 2, key_count, 8}));
}

TEST(Attention, ASoftCapAndSeveralMasksAreRecognized) {
  EXPECT_THAT(steps_of([](Sketch& b) {
                const Value capped = b.multiply(b.map(Op::tanh, {b.divide(products(b), 2)}), 3);
                const Value causal =
                    b.select(random_flags(b, {query_count, key_count}), capped, lowest_float);
                const Value biased = b.add(causal, b.weights({6, query_count, key_count}));
                const Value flags = random_flags(b, {2, 1, 1, key_count});
                return attend_with(b, b.softmax(b.select(flags, lowest_float, biased), 3));
              }),
              is_fused());
}

TEST(Attention, ASafeSoftmaxGivesZerosForARowThatIsAllMasked) {
  const Outcome outcome = optimized([](Sketch& b) {
    const Value flags = b.map(Op::less, {b.random_input({query_count, key_count}), -0.95});
    const Value mask = b.select(flags, b.full(DType::f32, {}, 0), 2.0 * lowest_float);
    const Value weights = b.softmax(b.add(products(b), mask), 3);
    const Value is_nan = b.map(Op::bit_not, {b.map(Op::equal, {weights, weights})});
    return attend_with(b, b.select(is_nan, 0, weights));
  });
  EXPECT_THAT(outcome.primitives(), is_fused());
  EXPECT_THAT(outcome.output, ::testing::Contains(0));
}

TEST(Attention, HeadsMayBeJoinedWithTheBatchOrWindowsSplitFromIt) {
  for (const Shape& mask : {Shape{2, 1, query_count, key_count}, {2, 1, 3, 1, key_count}}) {
    const auto design = [&](Sketch& b) {
      const auto joined = [&](Index tokens) { return b.random_input({12, tokens, 8}); };
      const Value scores = b.matmul(joined(query_count), b.permute(joined(key_count), {0, 2, 1}));
      const Shape split = mask.rank() == 4 ? Shape{2, 6, query_count, key_count}
                                           : Shape{2, 2, 3, query_count, key_count};
      const Value biased = b.add(scores, b.weights({query_count, 1}));
      const Value masked = b.add(b.reshape(biased, split), b.random_input(mask));
      return b.matmul(b.softmax(b.reshape(masked, scores.shape), 2), joined(key_count));
    };
    EXPECT_THAT(steps_of(design), is_fused());
  }
}

TEST(Attention, ValuesMayComeFirstWithTheirChannelsBeforeTheirTokens) {
  EXPECT_THAT(steps_of([](Sketch& b) {
                const Value weights = transposed(b, b.softmax(products(b), 3));
                return b.matmul(transposed(b, random_heads(b, key_count)), weights);
              }),
              is_fused());
}

TEST(Attention, OneMatrixOfWeightsMayServeRepeatedValues) {
  const auto design = [](Sketch& b) {
    const Value weights = b.softmax(b.matmul(b.random_input({5, 8}), b.random_input({8, 7})), 1);
    return b.matmul(b.broadcast(b.random_input({1, 4, 7}), {3, 4, 7}), b.permute(weights, {1, 0}));
  };
  EXPECT_THAT(steps_of(design), HasSubstr("Softmax"));
}

TEST(Attention, OtherSoftmaxesAreLeftAlone) {
  const auto over_queries = [](Sketch& b) { return attend_with(b, b.softmax(products(b), 2)); };
  const auto with_a_small_filler = [](Sketch& b) {
    const Value flags = random_flags(b, {key_count});
    return attend_with(b, b.softmax(b.select(flags, products(b), -2), 3));
  };
  EXPECT_THAT(steps_of(over_queries), HasSubstr("Softmax"));
  EXPECT_THAT(steps_of(with_a_small_filler), HasSubstr("Softmax"));
}

TEST(Attention, ItsScoresTakeNoMemory) {
  const auto design = [](Sketch& b) {
    const Value scores = b.matmul(random_heads(b, 500), transposed(b, random_heads(b, 500)));
    return b.matmul(b.softmax(scores, 3), random_heads(b, 500));
  };
  EXPECT_EQ(execute(design, Target(cpu::make_backend(""))).arena_bytes, 0);
}

}  // namespace
}  // namespace falconet::testing
