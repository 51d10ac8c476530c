// Each pattern must give the steps expected, and the same numbers with any one rule or pass off or
// alone.
#include "passes/passes.h"

#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <numbers>

#include "backends/cpu/backend.h"
#include "passes/optimized.h"

namespace falconet::testing {
namespace {

// The operations that remain of an elementwise design.
std::vector<Op> operations_of(const Design& design) {
  optimized(design);
  const Target target(cpu::make_backend(""));
  const CompiledDesign compiled(design, target);
  std::vector<Op> operations;
  for (const Instruction& instruction : compiled.program.steps.at(0).as<Map>()->expression) {
    if (argument_count(instruction.op) > 0) operations.push_back(instruction.op);
  }
  return operations;
}

TEST(Fusion, BatchNormResidualAndActivationJoinTheirConvolution) {
  EXPECT_EQ(steps_of([](Sketch& b) {
              const Value x = b.image({1, 8, 5, 7});
              const Value scaled = b.multiply(pointwise(b, x), b.weights({8, 1, 1}));
              return b.channels_last(b.relu(b.add(b.add(scaled, b.weights({8, 1, 1})), x)));
            }),
            "Conv");
}

TEST(Fusion, WorkOnAConcatenationOfConvolutionsJoinsEachOfThem) {
  const auto steps = [](bool is_read_again) {
    return steps_of([&](Sketch& b) {
      const Value x = b.image({2, 8, 5, 7});
      const Value whole = b.concat({pointwise(b, x, 3), pointwise(b, x, 5)}, 1);
      const Value normal = b.add(b.multiply(whole, b.weights({8, 1, 1})), b.weights({8, 1, 1}));
      const Value y = b.add(b.multiply(b.silu(normal), b.random_input({2, 8, 1, 1})), x);
      return b.channels_last(is_read_again ? b.add(pointwise(b, whole), y) : y);
    });
  };
  EXPECT_EQ(steps(false), "Conv Conv");
  EXPECT_EQ(steps(true), "Conv Conv Conv");
}

TEST(Fusion, WorkOnAConcatenationStaysWholeIfItFusesWithEarlierWork) {
  EXPECT_EQ(steps_of([](Sketch& b) {
              const Value x = b.image({2, 8, 5, 7});
              const Value joined = b.concat({pointwise(b, x, 3), pointwise(b, x, 5)}, 1);
              return b.channels_last(b.multiply(b.add(joined, b.relu(x)), b.silu(x)));
            }),
            "Conv Conv Map");
}

TEST(Fusion, AnActivationOfTokensJoinsTheConvolutionThatMadeTheirImage) {
  EXPECT_EQ(steps_of([](Sketch& b) {
              const Value image = pointwise(b, b.image({2, 8, 5, 7}));
              return b.silu(b.permute(b.reshape(image, {2, 8, 35}), {0, 2, 1}));
            }),
            "Conv");
}

TEST(Fusion, ASumOfTwoDifferentlyTurnedResultsJoinsOneOfThem) {
  EXPECT_EQ(steps_of([](Sketch& b) {
              const Value x = b.image({2, 8, 8, 8});
              const Value turned = b.permute(pointwise(b, x), {0, 2, 3, 1});
              const Value sum = b.add(turned, b.permute(pointwise(b, x), {0, 3, 2, 1}));
              return b.add(sum, b.permute(x, {0, 2, 3, 1}));
            }),
            "Conv Conv");
}

TEST(Fusion, AResultWithTwoReadersIsNotFusedIntoEither) {
  EXPECT_EQ(steps_of([](Sketch& b) {
              const Value y = pointwise(b, b.image({1, 8, 5, 7}));
              return b.channels_last(b.add(pointwise(b, b.multiply(y, b.weights({8, 1, 1}))), y));
            }),
            "Conv Map Conv");
}

TEST(Fusion, TransposesAroundActivationsDisappear) {
  EXPECT_EQ(steps_of([](Sketch& b) {
              const Value y = b.channels_last(pointwise(b, b.image({2, 8, 5, 7})));
              const Value activated = b.silu(b.add(y, b.weights({8})));
              return b.channels_last(pointwise(b, b.permute(activated, {0, 3, 1, 2})));
            }),
            "Conv Conv");
}

TEST(Fusion, ReachesThroughAReshapeThatOnlyDropsAnAxis) {
  EXPECT_EQ(steps_of([](Sketch& b) {
              const Value y = b.reshape(pointwise(b, b.image({2, 8, 1, 7})), {2, 8, 7});
              return b.permute(b.relu(b.add(y, b.weights({8, 1}))), {0, 2, 1});
            }),
            "Conv");
}

TEST(Fusion, WorkThatOnlyAReductionReadsIsNotStored) {
  for (const Index axis : {0, 1}) {
    EXPECT_EQ(steps_of([&](Sketch& b) {
                const Value error = b.subtract(b.random_input({37, 300}), b.random_input({300}));
                return b.reduce(b.multiply(error, error), ReduceOp::sum, {axis});
              }),
              "Reduce");
  }
}

TEST(Fusion, ALongChainIsCutAtTheLimit) {
  EXPECT_EQ(steps_of([](Sketch& b) {
              Value x = b.random_input({33});
              for (int i = 0; i < 20; ++i) x = b.add(b.map(Op::tanh, {x}), 0.1);
              return x;
            }),
            "Map Map");
}

TEST(Folding, ZerosAroundAConvolutionBecomeItsPadding) {
  const auto padded = [](Sketch& b, double value) {
    const Value edge = b.full(DType::f32, {1, 8, 1, 7}, value);
    const Value tall = b.concat({edge, b.image({1, 8, 5, 7}), edge}, 2);
    return b.concat({tall, b.full(DType::f32, {1, 8, 7, 2}, value)}, 3);
  };
  EXPECT_EQ(steps_of([&](Sketch& b) {
              return b.channels_last(b.convolve(padded(b, 0), 8, square(3, 2)));
            }),
            "Conv");
  EXPECT_EQ(steps_of([&](Sketch& b) {
              return b.channels_last(b.convolve(padded(b, 1), 8, square(3, 2)));
            }),
            "Raster Raster Conv");
  EXPECT_EQ(steps_of([&](Sketch& b) {
              return b.channels_last(b.pool(padded(b, 0), {PoolOp::maximum, square(2)}, {6, 8}));
            }),
            "Raster Raster Pool");
}

TEST(Folding, AStepNamesOnlyTheFirstNodesOfALongChain) {
  const std::vector<NodeInfo> nodes(3 * Step::max_nodes);
  const Design design = [&](Sketch& b) {
    Value x = pointwise(b, b.image({1, 8, 5, 7}));
    for (const NodeInfo& node : nodes) {
      b.set_node(&node);
      x = b.add(x, 0.5);
    }
    return b.channels_last(x);
  };
  const Outcome outcome = execute(design, Target(cpu::make_backend("")));
  ASSERT_EQ(outcome.primitives(), "Conv");
  EXPECT_EQ(outcome.steps[0].nodes.size(), Step::max_nodes);
  EXPECT_TRUE(agrees(outcome, execute_on_reference(design), 1e-4));
}

TEST(Folding, AnInfiniteScaleStaysOutOfTheWeights) {
  constexpr float infinite = std::numeric_limits<float>::infinity();
  const auto scaled = [](Op op, float amount, bool normalizes) {
    const Outcome outcome = optimized([&](Sketch& b) {
      const Value x = b.random_input({3, 2});
      const Value y = normalizes ? b.normalize(x, b.weights({2}), b.full(x.dtype, {2}, 0), {})
                                 : b.matmul(x, b.weights({2, 2}));
      return b.map(op, {y, b.constant(std::vector{2.0F, amount}, {2})});
    });
    return std::abs(outcome.output[1]);
  };
  EXPECT_EQ(scaled(Op::divide, 0, false), infinite);
  EXPECT_EQ(scaled(Op::multiply, infinite, false), infinite);
  EXPECT_EQ(scaled(Op::multiply, infinite, true), infinite);
}

TEST(Folding, AScaleStaysOnTheRightIfMovingItCouldChangeTheResult) {
  const auto steps = [](double scale, Op reader) {
    return optimized([&](Sketch& b) {
             const Value left = b.random_input({1, 16}, 1e30F, 2e30F);
             const Value right = b.multiply(b.random_input({16, 30}, 1e-20F, 2e-20F), scale);
             return b.map(reader, {b.matmul(left, right)});
           })
        .steps.front()
        .output_shapes;
  };
  EXPECT_EQ(steps(0.1, Op::negate), std::vector<Shape>(1, {1, 16}));
  EXPECT_EQ(steps(0.1, Op::floor), std::vector<Shape>(1, {16, 30}));
  EXPECT_EQ(steps(1e10, Op::negate), std::vector<Shape>(1, {16, 30}));
}

TEST(Folding, AScaleOnTheKeysJoinsTheOneOnTheQueries) {
  EXPECT_EQ(steps_of([](Sketch& b) {
              const Value keys = b.permute(b.random_input({4, 30, 16}), {0, 2, 1});
              return b.matmul(b.multiply(b.random_input({4, 1, 16}), 0.5), b.multiply(keys, 0.25));
            }),
            "Map MatMul");
}

TEST(Folding, AConvolutionOfAPicturesStackedPhasesReadsThePicture) {
  const auto stacked = [](const std::vector<std::array<Index, 2>>& starts, Index height = 8) {
    return steps_of([&](Sketch& b) {
      const Value picture = b.random_input({2, 3, height, 12});
      std::vector<Value> parts;
      parts.reserve(starts.size());
      for (const auto [y, x] : starts) {
        parts.push_back(b.slice(b.slice(picture, 2, y, 4, 2), 3, x, 6, 2));
      }
      return b.channels_last(b.relu(b.convolve(b.concat(parts, 1), 8, square(3, 1, 1))));
    });
  };
  EXPECT_EQ(stacked({{0, 0}, {1, 0}, {0, 1}, {1, 1}}), "Conv");
  EXPECT_EQ(stacked({{1, 1}, {0, 1}, {0, 0}, {1, 0}}), "Conv");
  EXPECT_EQ(stacked({{0, 0}, {1, 0}, {0, 1}, {0, 1}}), "Raster Conv");
  EXPECT_EQ(stacked({{0, 0}, {1, 0}, {0, 1}}), "Raster Conv");
  EXPECT_EQ(stacked({{0, 0}, {1, 0}, {0, 1}, {1, 1}}, 9), "Raster Conv");
  EXPECT_EQ(stacked({{0, 0}, {1, 0}, {0, 1}, {3, 1}}, 10), "Raster Conv");
}

TEST(Folding, ThePhasesOfANarrowTransposedConvolutionBecomeChannels) {
  for (const Index channels : {1, 3}) {
    const Outcome outcome = optimized([&](Sketch& b) {
      const Window window = {WindowAxis{2, 2}, {3, 3}};
      return b.convolve_transposed(b.image({2, 16, 5, 7}), channels, window);
    });
    EXPECT_EQ(outcome.primitives(), "Conv Raster");
    EXPECT_EQ(outcome.steps[0].output_shapes[0], (Shape{2, 6 * channels, 5, 7}));
  }
}

TEST(Folding, TheTapsOfAConvolutionWithOneOutputBecomeChannels) {
  for (const bool transposed : {false, true}) {
    const Outcome outcome = optimized([&](Sketch& b) {
      const Value x = b.image({2, 16, 5, 7});
      return transposed ? b.convolve_transposed(x, 1, square(3, 2, 1))
                        : b.convolve(x, 1, square(3, 1, 2, 2));
    });
    EXPECT_EQ(outcome.steps[0].output_shapes[0], (Shape{2, 9, 5, 7}));
    EXPECT_THAT(outcome.primitives(), ::testing::HasSubstr("OverlapAdd"));
  }
}

TEST(Folding, TapsThatReadOnlyPaddingAreDropped) {
  const Outcome outcome = optimized([](Sketch& b) {
    return b.channels_last(b.convolve(b.image({1, 8, 6, 7}), 8, square(3, 1, 6, 6)));
  });
  ASSERT_EQ(outcome.primitives(), "Conv");
  EXPECT_EQ(outcome.steps[0].input_shapes[1], (Shape{8, 8, 1, 3}));
}

TEST(Folding, APointwiseConvolutionRunsBeforeTheUpsamplingThatFeedsIt) {
  const auto upsampled = [](Sketch& b) {
    const auto doubling = [](Index axis) {
      return ResampleAxis{axis, 2, {0, 1, 0, 1, 0, 1, 0, 1}, {1, 0, 0.75, 0.25, 0.25, 0.75, 0, 1}};
    };
    return b.resample(b.image({2, 32, 2, 2}), {doubling(2), doubling(3)});
  };
  EXPECT_EQ(steps_of([&](Sketch& b) {
              const Value pyramid = b.concat({b.image({2, 5, 4, 4}), upsampled(b)}, 1);
              return b.channels_last(b.relu(pointwise(b, pyramid)));
            }),
            "Conv Resample Conv");
  EXPECT_EQ(steps_of([&](Sketch& b) { return b.channels_last(pointwise(b, upsampled(b), 80)); }),
            "Resample Conv");
}

TEST(Reparameterization, ConvolutionsOfOneImageBecomeOneIfOneWindowHoldsTheOther) {
  const auto sum_of = [](const Window& first, const Window& second, Index first_groups = 1,
                         Index second_groups = 1) {
    return steps_of([&](Sketch& b) {
      const Value x = b.image({2, 8, 9, 11});
      const Value term = b.convolve(x, 16, first, first_groups);
      return b.channels_last(b.relu(b.add(term, b.convolve(x, 16, second, second_groups))));
    });
  };
  const Window tall = {square(3, 1, 1)[0], {}};
  const Window wide = {WindowAxis{}, square(3, 1, 1)[1]};
  const Window behind = {WindowAxis{2, 1, 1, 1, 0}, {2, 1, 1, 0, 1}};
  EXPECT_EQ(sum_of(square(3, 1, 1), square(3, 1, 1)), "Conv");
  EXPECT_EQ(sum_of(square(1, 2), square(3, 2, 1)), "Conv");
  EXPECT_EQ(sum_of(square(5, 1, 2), tall, 2, 2), "Conv");
  EXPECT_EQ(sum_of(square(3, 1, 1), behind), "Conv");
  EXPECT_EQ(sum_of(square(3, 1, 2, 2), square(1)), "Conv");
  EXPECT_EQ(sum_of(square(3, 1, 2, 2), square(5, 1, 4, 2)), "Conv");

  EXPECT_EQ(sum_of(tall, wide), "Conv Conv");
  EXPECT_EQ(sum_of(square(3, 1, 2, 2), square(3, 1, 1)), "Conv Conv");
  EXPECT_EQ(sum_of(square(2, 1, 1, 2), square(1)), "Conv Conv");
  EXPECT_EQ(sum_of(square(1, 6), square(3, 7, 1)), "Conv Conv");
  EXPECT_EQ(sum_of(square(3, 1, 1), square(1), 2, 1), "Conv Conv");
}

TEST(Reparameterization, AShortcutAndANormalizationOfTheSumJoinTheWeights) {
  const auto normalized = [](Sketch& b, const Value& x) {
    return b.add(b.multiply(x, b.weights({8, 1, 1})), b.weights({8, 1, 1}));
  };
  const auto operands = [&](Index groups, bool scales_shortcut) {
    const Outcome outcome = optimized([&](Sketch& b) {
      const Value x = b.image({1, 8, 5, 7});
      Value sum = scales_shortcut ? b.add(0, normalized(b, normalized(b, x))) : x;
      sum = b.add(sum, normalized(b, b.convolve(x, 8, square(1), groups)));
      sum = b.add(sum, normalized(b, b.convolve(x, 8, square(3, 1, 1), groups)));
      return b.channels_last(normalized(b, sum));
    });
    return std::pair(outcome.primitives(), outcome.steps.back().input_shapes.size());
  };
  const auto one_plain_convolution = std::pair(std::string("Conv"), gemm_input_count);
  for (const Index groups : {1, 2, 8}) EXPECT_EQ(operands(groups, true), one_plain_convolution);
  EXPECT_EQ(operands(8, false), one_plain_convolution);
  EXPECT_EQ(operands(1, false).first, "Conv Conv");
}

TEST(Reparameterization, BranchesStayApartWithAnotherSourceOrAnotherReader) {
  EXPECT_EQ(steps_of([](Sketch& b) {
              const Value first = pointwise(b, b.image({1, 8, 5, 7}));
              return b.channels_last(b.add(first, pointwise(b, b.image({1, 8, 5, 7}))));
            }),
            "Conv Conv");
  EXPECT_EQ(steps_of([](Sketch& b) {
              const Value x = b.image({1, 8, 5, 7});
              const Value first = pointwise(b, x);
              return b.channels_last(b.multiply(b.add(first, pointwise(b, x)), first));
            }),
            "Conv Conv");
}

TEST(Recognition, FindsActivationsInTheirUsualSpellings) {
  using Spelling = std::function<Value(Sketch&, const Value&)>;
  const std::vector<std::pair<Op, Spelling>> spellings = {
      {Op::silu, [](Sketch& b, const Value& x) { return b.silu(x); }},
      {Op::hard_swish,
       [](Sketch& b, const Value& x) {
         return b.divide(b.multiply(x, b.clamp(b.add(x, 3), 0, 6)), 6);
       }},
      {Op::hard_swish,
       [](Sketch& b, const Value& x) {
         return b.multiply(b.clamp(b.add(b.multiply(x, 1.0 / 6), 0.5), 0, 1), x);
       }},
      {Op::gelu,
       [](Sketch& b, const Value& x) {
         return b.multiply(
             b.multiply(x, b.add(b.map(Op::erf, {b.divide(x, std::numbers::sqrt2)}), 1)), 0.5);
       }},
      {Op::gelu_tanh,
       [](Sketch& b, const Value& x) {
         const Value cubic = b.add(x, b.multiply(0.044715, b.multiply(b.multiply(x, x), x)));
         return b.multiply(b.multiply(x, 0.5),
                           b.add(1, b.map(Op::tanh, {b.multiply(cubic, 0.7978845608)})));
       }},
  };
  for (const auto& entry : spellings) {
    EXPECT_EQ(
        operations_of([&](Sketch& b) { return entry.second(b, b.random_input({99}, -5, 5)); }),
        std::vector{entry.first});
  }
}

TEST(Recognition, LeavesALookAlikeWithOtherConstants) {
  const std::vector operations = operations_of([](Sketch& b) {
    const Value x = b.random_input({99}, -5, 5);
    return b.multiply(b.clamp(b.add(b.multiply(x, 0.2), 0.5), 0, 1), x);
  });
  EXPECT_EQ(operations, (std::vector{Op::multiply, Op::add, Op::clamp, Op::multiply}));
}

TEST(Recognition, FindsANormalizationBehindATranspose) {
  EXPECT_EQ(steps_of([](Sketch& b) {
              const Value x = b.channels_last(pointwise(b, b.image({1, 8, 5, 7})));
              const Value y = b.subtract(x, b.reduce(x, ReduceOp::mean, {-1}));
              const Value variance = b.reduce(b.multiply(y, y), ReduceOp::mean, {-1});
              return b.divide(y, b.map(Op::sqrt, {b.add(variance, 1e-5)}));
            }),
            "Conv Normalize");
}

TEST(Recognition, FindsLayerNormalizationAsTensorFlowWritesIt) {
  EXPECT_EQ(steps_of([](Sketch& b) {
              const Value x = b.random_input({2, 5, 37});
              const Value mean = b.reduce(x, ReduceOp::mean, {-1});
              const Value y = b.subtract(x, mean);
              const Value variance = b.reduce(b.multiply(y, y), ReduceOp::mean, {-1});
              const Value deviation = b.map(Op::sqrt, {b.add(variance, 1e-5)});
              const Value factor = b.multiply(b.map(Op::reciprocal, {deviation}), b.weights({37}));
              return b.add(b.multiply(x, factor),
                           b.subtract(b.weights({37}), b.multiply(mean, factor)));
            }),
            "Normalize");
}

TEST(Recognition, KeepsAnEpsilonThatOnlyFloat64Holds) {
  const Outcome outcome = optimized([](Sketch& b) {
    const Value x = b.cast(b.input_of({0, 0, 0}), DType::f64);
    const Value power = b.reduce(b.multiply(x, x), ReduceOp::mean, {-1});
    return b.divide(x, b.map(Op::sqrt, {b.add(power, 1e-50)}));
  });
  EXPECT_EQ(outcome.output, std::vector<double>(3, 0));
}

TEST(Recognition, FindsLayerAndRmsNormalization) {
  const auto deviation = [](Sketch& b, const Value& y) {
    return b.map(Op::sqrt, {b.add(b.reduce(b.multiply(y, y), ReduceOp::mean, {-1}), 1e-5)});
  };
  EXPECT_EQ(steps_of([&](Sketch& b) {
              const Value x = b.random_input({2, 5, 37});
              const Value y = b.subtract(x, b.reduce(x, ReduceOp::mean, {-1}));
              return b.add(b.multiply(b.divide(y, deviation(b, y)), b.weights({37})),
                           b.weights({37}));
            }),
            "Normalize");
  EXPECT_EQ(steps_of([&](Sketch& b) {
              const Value x = b.random_input({5, 37});
              return b.multiply(b.weights({37}), b.multiply(x, b.divide(1, deviation(b, x))));
            }),
            "Normalize");
}

}  // namespace
}  // namespace falconet::testing
