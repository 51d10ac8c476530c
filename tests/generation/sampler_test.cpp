// The sampler's frequencies, against the probabilities that its options define.
#include "generation/sampler.h"

#include <gmock/gmock.h>

#include <cmath>

#include "support/onnx_writer.h"

namespace falconet::testing {
namespace {

// Of tokens whose probabilities are 0.1, 0.4, 0.2 and 0.3.
std::vector<double> frequencies(const GenerateOptions& options) {
  constexpr int draws = 40'000;
  const std::vector logits = {std::log(1.0F), std::log(4.0F), std::log(2.0F), std::log(3.0F)};
  const std::vector<Token> context(100);
  Sampler sampler;
  std::vector<double> shares(logits.size());
  for (int i = 0; i < draws; ++i) {
    shares[sampler.choose(logits, std::span(context).first(i % 100), options, i / 100)] +=
        1.0 / draws;
  }
  return shares;
}

// Four standard deviations.
auto are_near(const std::vector<double>& expected) {
  return ::testing::Pointwise(::testing::DoubleNear(0.01), expected);
}

Token greedy(const std::vector<float>& logits, const std::vector<Token>& context = {},
             float penalty = 1) {
  return Sampler().choose(logits, context, {.repetition_penalty = penalty}, 0);
}

TEST(Sampler, DrawsFromTheSoftmaxAtTheTemperature) {
  EXPECT_THAT(frequencies({.temperature = 1}), are_near({0.1, 0.4, 0.2, 0.3}));
  EXPECT_THAT(frequencies({.temperature = 0.5}), are_near({1. / 30, 16. / 30, 4. / 30, 9. / 30}));
  EXPECT_THAT(frequencies({.temperature = 1e-40F}), are_near({0, 1, 0, 0}));
}

TEST(Sampler, KeepsTheTopKAndThenTheNucleus) {
  EXPECT_THAT(frequencies({.temperature = 1, .top_k = 2}), are_near({0, 4. / 7, 0, 3. / 7}));
  EXPECT_THAT(frequencies({.temperature = 1, .top_k = 9}), are_near({0.1, 0.4, 0.2, 0.3}));
  EXPECT_THAT(frequencies({.temperature = 1, .top_p = 0.75}),
              are_near({0, 4. / 9, 2. / 9, 3. / 9}));
  EXPECT_THAT(frequencies({.temperature = 1, .top_k = 3, .top_p = 0.75}),
              are_near({0, 4. / 7, 0, 3. / 7}));
  EXPECT_THAT(frequencies({.temperature = 1, .top_p = 0}), are_near({0, 1, 0, 0}));
}

TEST(Sampler, PenalizesEachTokenOfTheContextOnce) {
  EXPECT_EQ(greedy({3, 2}, {0}, 2), 1);
  EXPECT_EQ(greedy({5, 2}, {0, 0, 0}, 2), 0);
  EXPECT_EQ(greedy({-2, -3}, {0}, 2), 1);
}

TEST(Sampler, TakesTheFirstOfEqualsAndNeverANaN) {
  EXPECT_EQ(greedy({NAN, 1, 2, 2}), 2);
  EXPECT_EQ(Sampler().choose(std::vector{0.0F, INFINITY}, {}, {.temperature = 1}, 0), 1);
  EXPECT_THAT(error_from([] { greedy({NAN, -INFINITY}); }).what(), ::testing::HasSubstr("NaN"));
}

}  // namespace
}  // namespace falconet::testing
