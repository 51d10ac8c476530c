// Which convolutions give up Winograd's method for the sake of what reads them.
#include <gmock/gmock.h>

#include "backends/cpu/backend.h"
#include "support/sketch.h"

namespace falconet::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using Reader = std::function<Value(Sketch&, const Value&)>;

constexpr Index channels = 32;
constexpr Index side = 24;

Value mask(Sketch& b) {
  const Value is_valid = b.map(Op::less, {b.image({1, channels, side, side}), 0.9});
  return b.cast(is_valid, DType::f32);
}

Value count_windows(Sketch& b, const Value& x) {
  const Value ones = b.full(DType::f32, {channels, channels, 3, 3}, 1);
  return b.conv(x, ones, std::nullopt, {square(3, 1, 1)}, {x.shape[2], x.shape[3]});
}

Value trained_layer(Sketch& b, const Value& x) {
  return b.convolve(x, channels, square(3, 1, 1));
}

Outcome on_cpu(const Design& design) {
  return execute(design, Target(cpu::make_backend("")));
}

Design reading_counts(const Reader& reader) {
  return [=](Sketch& b) { return reader(b, count_windows(b, mask(b))); };
}

Reader applying(Op op) {
  return [=](Sketch& b, const Value& x) { return b.map(op, {x}); };
}

Value is_full(Sketch& b, const Value& counts) {
  return b.map(Op::equal, {counts, 270});
}

TEST(Exactness, ReadersThatJumpOrHaveAPoleGetExactSums) {
  const std::vector<Reader> readers = {
      is_full,
      applying(Op::sign),
      applying(Op::floor),
      applying(Op::ceil),
      applying(Op::round),
      applying(Op::sqrt),
      applying(Op::log),
      applying(Op::reciprocal),
      [](Sketch& b, const Value& x) { return b.cast(x, DType::i32); },
      [](Sketch& b, const Value& x) { return b.clamp(x, 0, 1); },
      [](Sketch& b, const Value& x) { return b.select(b.map(Op::less, {0, x}), x, 1); },
      [](Sketch& b, const Value& x) { return b.divide(288, b.add(x, 1e-8)); },
      [](Sketch& b, const Value& x) { return b.map(Op::modulo, {x, 2}); },
      [](Sketch& b, const Value& x) { return b.map(Op::power, {x, -0.5}); },
      [](Sketch& b, const Value& x) { return b.reduce(x, ReduceOp::arg_maximum, {3}); },
  };
  for (const Reader& reader : readers) {
    SCOPED_TRACE(&reader - readers.data());
    const Outcome outcome = on_cpu(reading_counts(reader));
    EXPECT_THAT(outcome.kernels(), Not(HasSubstr("winograd")));
    EXPECT_TRUE(agrees(outcome, execute_on_reference(reading_counts(reader)), 1e-6));
  }
}

TEST(Exactness, TheNeedIsSeenThroughOtherSteps) {
  const std::vector<Reader> steps = {
      [](Sketch& b, const Value& x) { return b.slice(b.channels_last(x), 1, 1, 5, 2); },
      [](Sketch& b, const Value& x) { return b.concat({x, x}, 1); },
      [](Sketch& b, const Value& x) {
        return b.pool(x, {PoolOp::maximum, square(2, 2)}, {12, 12});
      },
      [](Sketch& b, const Value& x) { return b.reduce(x, ReduceOp::minimum, {1}); },
      [](Sketch& b, const Value& x) { return b.add(b.relu(b.subtract(x, 270)), 270); },
      [](Sketch& b, const Value& x) { return b.multiply(b.map(Op::floor, {b.divide(x, 9)}), 9); },
      [](Sketch& b, const Value& x) { return b.subtract(count_windows(b, x), 77'490); },
  };
  for (const Reader& step : steps) {
    SCOPED_TRACE(&step - steps.data());
    const Design design =
        reading_counts([&](Sketch& b, const Value& x) { return is_full(b, step(b, x)); });
    const Outcome outcome = on_cpu(design);
    EXPECT_THAT(outcome.kernels(), Not(HasSubstr("winograd")));
    EXPECT_TRUE(agrees(outcome, execute_on_reference(design), 0));
  }
}

TEST(Exactness, ReadersThatChangeLittleLeaveTheFastMethod) {
  const std::vector<Reader> readers = {
      [](Sketch& /*b*/, const Value& x) { return x; },
      [](Sketch& b, const Value& x) { return b.clamp(x, 0, 6); },
      [](Sketch& b, const Value& x) { return b.multiply(x, b.clamp(b.add(x, 0.5), 0, 1)); },
      [](Sketch& b, const Value& x) { return b.divide(x, b.add(b.map(Op::exp, {x}), 1)); },
      [](Sketch& b, const Value& x) { return b.map(Op::power, {x, 3}); },
      [](Sketch& b, const Value& x) { return b.select(b.map(Op::equal, {x, x}), x, 0); },
      [](Sketch& b, const Value& x) {
        const Value decay = b.multiply(b.subtract(b.map(Op::exp, {x}), 1), 1.5);
        return b.select(b.map(Op::less, {0, x}), x, decay);
      },
      [](Sketch& b, const Value& x) { return b.map(Op::log, {b.softmax(x, 1)}); },
      [](Sketch& b, const Value& x) {
        const Value variance = b.reduce(b.multiply(x, x), ReduceOp::mean, {2, 3});
        return b.divide(x, b.map(Op::sqrt, {b.add(variance, 1e-5)}));
      },
      [](Sketch& b, const Value& x) {
        const Value steps = b.add(b.map(Op::round, {b.divide(x, 0.1)}), 3);
        return b.cast(b.clamp(steps, 0, 255), DType::u8);
      },
  };
  for (const Reader& reader : readers) {
    SCOPED_TRACE(&reader - readers.data());
    const Design design = [&](Sketch& b) { return reader(b, trained_layer(b, mask(b))); };
    EXPECT_THAT(on_cpu(design).kernels(), HasSubstr("winograd"));
  }
}

TEST(Exactness, TheNeedEndsAtTrainedWeights) {
  const Outcome outcome = on_cpu([](Sketch& b) {
    const Value features = b.relu(trained_layer(b, b.image({1, channels, side, side})));
    return b.map(Op::less, {trained_layer(b, features), 0});
  });
  EXPECT_THAT(outcome.kernels(), ::testing::ContainsRegex("winograd.*direct"));
}

}  // namespace
}  // namespace falconet::testing
