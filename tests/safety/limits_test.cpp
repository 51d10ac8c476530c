// The process's limits, through the C++ and C interfaces. tests/python/safety tries each on files.
#include <gmock/gmock.h>

#include "falconet/c.h"
#include "support/onnx_writer.h"

namespace falconet::testing {
namespace {

using ::testing::HasSubstr;

class ProcessLimits : public ::testing::Test {
 protected:
  void TearDown() override { set_limits({}); }
};

TEST_F(ProcessLimits, MemoryCountsWhileItIsHeld) {
  const std::int64_t before = memory_in_use();
  set_limits({.memory_bytes = before + 1000});
  const auto allocate = [](std::int64_t bytes) { return Tensor::zeros(DType::u8, {bytes}); };
  Tensor held = allocate(600);
  EXPECT_EQ(memory_in_use(), before + 600);
  EXPECT_EQ(error_from([&] { allocate(401); }).code(), ErrorCode::past_limit);
  EXPECT_TRUE(allocate(400));
  held = {};
  EXPECT_EQ(memory_in_use(), before);
}

TEST_F(ProcessLimits, ASessionWorksOnceTheLimitIsRaised) {
  const Tensor x = random_floats({1, 3, 32, 32});
  const std::vector expected = elements(Session(small_network()).run({{"x", x}})[0]);
  Session session(small_network());
  set_limits({.memory_bytes = memory_in_use() + 100'000});
  EXPECT_THAT(error_from([&] { session.run({{"x", x}}); }).what(), HasSubstr("memory_bytes="));
  set_limits({});
  EXPECT_EQ(elements(session.run({{"x", x}})[0]), expected);
}

TEST_F(ProcessLimits, PlansCountAndGiveWayToRuns) {
  Session session(small_network());
  const auto run = [&](std::int64_t side) {
    session.run({{"x", random_floats({1, 3, side, side})}});
  };
  run(27);  // A larger image may be tiled, and so have more steps, but never fewer.
  const SessionReport first = session.report();
  const std::int64_t in_use = memory_in_use();
  for (std::int64_t side = 28; side <= 32; ++side) run(side);
  const auto added = static_cast<std::int64_t>(session.report().plan_bytes - first.plan_bytes);
  EXPECT_GT(added, 2 * static_cast<std::int64_t>(first.plan_bytes));
  EXPECT_GE(memory_in_use() - in_use, added);
  EXPECT_GT(session.report().planning_time, first.planning_time);

  set_limits({.memory_bytes = memory_in_use() + 20'000});
  for (std::int64_t side = 26; side > 8; --side) run(side);
  EXPECT_LT(session.report().plan_bytes, 3 * first.plan_bytes);
}

TEST_F(ProcessLimits, ABadValueChangesNothing) {
  const Limits before = limits();
  const Error error = error_from([] { set_limits({.tensor_bytes = 5, .nesting = 257}); });
  EXPECT_STREQ(error.what(), "the limit nesting is 257, but must be from 0 to 256");
  EXPECT_EQ(limits(), before);
}

TEST_F(ProcessLimits, CHasTheSameDefaults) {
  Limits expected = limits();
  expected.nodes = 7;
  falconet_limits given = FALCONET_LIMITS_INIT;
  given.nodes = 7;
  ASSERT_EQ(falconet_set_limits(&given), FALCONET_OK);
  EXPECT_EQ(limits(), expected);
  ASSERT_EQ(falconet_get_limits(&given), FALCONET_OK);
  EXPECT_EQ(given.memory_bytes, expected.memory_bytes);
  EXPECT_EQ(given.nodes, 7);
}

}  // namespace
}  // namespace falconet::testing
