// Layout, tiling and the memory plan avoid copies, and change no number.
#include <gmock/gmock.h>

#include "backends/cpu/backend.h"
#include "core/fail.h"
#include "passes/optimized.h"
#include "passes/passes.h"

namespace falconet::testing {
namespace {

TEST(Layout, SplitAndConcatCopyNothing) {
  EXPECT_EQ(
      steps_of([](Sketch& b) {
        const Value both = pointwise(b, b.image({1, 8, 5, 7}), 16);
        const Value first = b.slice(both, 1, 0, 8);
        const Value second = b.slice(both, 1, 8, 8);
        return b.channels_last(pointwise(b, b.concat({first, second, pointwise(b, second)}, 1)));
      }),
      "Conv Conv Conv");
}

TEST(Layout, AGrowingConcatenationCopiesNothing) {
  EXPECT_EQ(steps_of([](Sketch& b) {
              std::vector features = {pointwise(b, b.image({1, 8, 5, 7}))};
              for (int layer = 0; layer < 4; ++layer) {
                features.push_back(pointwise(b, b.concat(features, 1)));
              }
              return b.channels_last(features.back());
            }),
            "Conv Conv Conv Conv Conv");
}

TEST(Layout, AValueInTwoConcatenationsIsCopiedOnce) {
  EXPECT_EQ(steps_of([](Sketch& b) {
              const Value shared = pointwise(b, b.image({1, 8, 5, 7}));
              const Value middle = pointwise(b, b.concat({pointwise(b, shared), shared}, 1));
              return b.channels_last(b.concat({shared, middle}, 1));
            }),
            "Conv Conv Raster Conv");
}

TEST(Layout, ReshapesThatCancelCopyNothing) {
  EXPECT_EQ(steps_of([](Sketch& b) {
              const Value x = b.image({1, 8, 5, 7});
              return b.channels_last(pointwise(b, b.reshape(b.reshape(x, {280}), x.shape)));
            }),
            "Conv");
}

TEST(Layout, PatchesThatAreCutInTwoRoundsTakeOneCopy) {
  const auto patches = [](const Shape& lines) {
    return steps_of([&](Sketch& b) {
      const Value image = pointwise(b, b.image({1, 8, 6, 10}));
      const Value cells =
          b.reshape(b.permute(b.reshape(image, lines), {0, 2, 1, 3}), {1, 8, 15, 4});
      const Value tokens = b.reshape(b.permute(cells, {0, 3, 2, 1}), {4, 15, 8});
      return b.matmul(tokens, b.weights({8, 5}));
    });
  };
  EXPECT_EQ(patches({24, 2, 5, 2}), "Conv Raster MatMul");
  EXPECT_NE(patches({20, 3, 4, 2}), "Conv Raster MatMul");  // These axes cut across the image's.
}

TEST(Layout, AReshapeOfAValueHomedInAConcatenationStillWorks) {
  EXPECT_EQ(steps_of([](Sketch& b) {
              const Value rows = b.relu(b.random_input({5, 6}));
              const Value wide = b.softmax(b.concat({rows, b.random_input({5, 3})}, 1), 1);
              return b.concat({b.reshape(wide, {45}), b.softmax(b.reshape(rows, {30}), 0)}, 0);
            }),
            "Map Raster Softmax Raster Softmax");
}

TEST(Layout, PixelsAroundADepthwiseLayerDoNotLieAKilobyteApart) {
  const auto outcome = [](Index channels) {
    return optimized([&](Sketch& b) {
      const Value wide = pointwise(b, b.image({2, 8, 5, 6}), channels);
      const Value mixed = b.conv(wide, b.weights({channels, 1, 3, 3}), std::nullopt,
                                 {square(3, 1, 1), channels}, {5, 6});
      const Value tokens = b.reshape(b.permute(b.silu(mixed), {0, 2, 3, 1}), {2, 30, channels});
      return b.matmul(tokens, b.weights({channels, 5}));
    });
  };
  const Outcome padded = outcome(256);
  EXPECT_EQ(padded.primitives(), "Conv Conv MatMul");
  EXPECT_NEAR(padded.arena_bytes, outcome(272).arena_bytes, 2 * memory_alignment);
}

Index total_multiply_adds(const Outcome& outcome) {
  Index total = 0;
  for (const StepInfo& step : outcome.steps) total += step.multiply_adds;
  return total;
}

TEST(Tiling, AChainTooLargeForTheCacheKeepsItsResultAndShrinksTheArena) {
  const Design design = [](Sketch& b) {
    const Value x = b.image({2, 8, 61, 23});
    const Value stem = b.silu(b.convolve(b.random_input({2, 3, 122, 46}), 48, square(3, 2, 1)));
    const Value wide = b.add(b.convolve(stem, 48, square(5, 1, 2), 48), b.weights({1, 48, 61, 1}));
    const Value pooled = b.pool(wide, {PoolOp::padded_average, square(3, 1, 1)}, {61, 23});
    return b.channels_last(b.add(pointwise(b, pooled), x));
  };
  const auto with_cache = [&](std::size_t bytes) {
    return execute(design, Target(cpu::make_backend({.cache_bytes = bytes})));
  };
  const Outcome whole = with_cache(std::size_t{1} << 24U);
  const Outcome tiled = with_cache(40000);
  EXPECT_EQ(whole.primitives(), "Conv Conv Pool Conv");
  EXPECT_TRUE(agrees(whole, execute_on_reference(design), 1e-4));
  EXPECT_TRUE(agrees(tiled, whole, 0));
  EXPECT_LT(tiled.arena_bytes, whole.arena_bytes / 8);
  EXPECT_EQ(total_multiply_adds(tiled), total_multiply_adds(whole));
}

Value inverted_residuals(Sketch& b, Index samples) {
  Value x = b.image({samples, 8, 96, 21});
  for (const Index taps : {3, 5, 3}) {
    const Value wide =
        b.relu(b.convolve(b.relu(pointwise(b, x, 48)), 48, square(taps, 1, taps / 2), 48));
    x = b.add(pointwise(b, wide, 8), x);
  }
  return b.channels_last(x);
}

TEST(Tiling, ThreadsTakePartitionsOfTheirOwnAndRepeatLittleWork) {
  const Target target(cpu::make_backend({.cache_bytes = std::size_t{1} << 16U}));
  for (const Index samples : {1, 3, 4}) {
    const Design design = [&](Sketch& b) { return inverted_residuals(b, samples); };
    const Outcome alone = execute(design, target);
    EXPECT_TRUE(agrees(alone, execute_on_reference(design), 1e-4));
    for (const int threads : {2, 3, 4, 7, 40}) {
      SCOPED_TRACE(message("{} samples on {} threads", samples, threads));
      const Outcome shared = execute(design, target, threads);
      EXPECT_TRUE(agrees(shared, alone, 0));
      EXPECT_LT(total_multiply_adds(shared), total_multiply_adds(alone) * 6 / 5);
      if (threads <= 4) {
        const bool cuts_inside_samples = samples % threads != 0;
        EXPECT_EQ(total_multiply_adds(shared) > total_multiply_adds(alone), cuts_inside_samples);
      }
    }
  }
}

TEST(Layout, AScatterWorksInPlaceOnlyOnDataThatNothingReadsLater) {
  const auto scattered = [](Sketch& b, const Value& data) {
    const Value rows = b.broadcast(b.constant(std::vector<Index>{3, 0}, {2, 1}), {2, 6});
    return b.emit(Scatter{}, {data, rows, b.random_input({2, 6})}, data.type());
  };
  EXPECT_EQ(steps_of([&](Sketch& b) { return scattered(b, b.relu(b.random_input({4, 6}))); }),
            "Map Scatter");
  EXPECT_EQ(steps_of([&](Sketch& b) {
              const Value x = b.relu(b.random_input({24}));
              return b.add(b.reshape(scattered(b, b.reshape(x, {4, 6})), {24}), x);
            }),
            "Map Raster Scatter Map");
  EXPECT_EQ(steps_of([&](Sketch& b) {
              const Value x = b.relu(b.random_input({1, 6}));
              return b.add(scattered(b, b.concat({x, b.random_input({3, 6})}, 0)), x);
            }),
            "Map Raster Scatter Map");
  const auto first_rows = [](Sketch& b, const Value& x) { return b.slice(x, 0, 0, 2); };
  EXPECT_EQ(steps_of([&](Sketch& b) {
              const Value x = b.relu(b.random_input({4, 6}));
              const Value total = b.reduce(first_rows(b, x), ReduceOp::sum, {0});
              return b.add(scattered(b, x), total);
            }),
            "Map Reduce Scatter Map");
  EXPECT_EQ(steps_of([&](Sketch& b) {
              const Value x = b.relu(b.random_input({4, 6}));
              const Value view = first_rows(b, x);
              const Value y = scattered(b, x);
              return b.add(y, b.reduce(view, ReduceOp::sum, {0}));
            }),
            "Map Raster Scatter Reduce Map");
}

TEST(Layout, WeightsOnTheLeftOfTransposedRowsMoveToTheRight) {
  for (const Index batch : {1, 2}) {
    const Outcome outcome = optimized([&](Sketch& b) {
      const Value columns = b.permute(b.random_input({batch, 3, 8}), {0, 2, 1});
      return b.permute(b.matmul(b.weights({20, 8}), columns), {0, 2, 1});
    });
    ASSERT_EQ(outcome.primitives(), "MatMul");
    EXPECT_EQ(outcome.steps.back().input_shapes[1], (Shape{8, 20}));
  }
}

TEST(Memory, AChainNeedsOnlyTwoBuffers) {
  const Outcome outcome = optimized([](Sketch& b) {
    Value x = b.image({1, 16, 16, 16});
    for (int layer = 0; layer < 8; ++layer) {
      x = b.map(Op::tanh, {b.multiply(pointwise(b, x, 16), 0.3)});
    }
    return x;
  });
  EXPECT_LT(outcome.arena_bytes, 16 * 16 * 16 * sizeof(float) * 21 / 10);
}

TEST(Memory, AValueReadThroughAnotherViewIsNotOverwritten) {
  EXPECT_EQ(steps_of([](Sketch& b) {
              const Value x = b.softmax(b.random_input({40, 40}), 1);
              return b.softmax(b.add(x, b.permute(x, {1, 0})), 1);
            }),
            "Softmax Map Softmax");
}

}  // namespace
}  // namespace falconet::testing
