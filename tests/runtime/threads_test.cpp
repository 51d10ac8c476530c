// How sessions and their workers behave in a process that does other things too.
#include <gtest/gtest.h>

#include <future>
#include <thread>

#include "core/platform/processor.h"
#include "core/platform/topology.h"
#include "support/onnx_writer.h"
#include "support/platform/system.h"

namespace falconet::testing {
namespace {

// A joined thread may stay listed for a moment.
bool thread_count_settles_at(std::ptrdiff_t expected) {
  for (int attempt = 0; attempt < 2000 && thread_count() > expected; ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return thread_count() <= expected;
}

std::vector<float> run(Session& session) {
  return elements(session.run({{"x", random_floats({1, 3, 32, 32})}})[0]);
}

TEST(Threads, ASessionTakesUpTheCoresThatItsProcessGains) {
  const int with_all_cores = Session(small_network()).report().threads;
  if (with_all_cores < 2) GTEST_SKIP() << "there is only one core";
  platform::CpuSet one(1);
  while ((one & platform::affinity()).none()) one <<= 1;
  std::optional<Session> session;
  std::vector<float> in_background;
  {
    const platform::ScopedAffinity background(one);
    in_background = run(session.emplace(small_network()));
    EXPECT_EQ(session->report().threads, 1);
  }
  for (int attempt = 0; attempt < 200 && session->report().threads == 1; ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    EXPECT_EQ(run(*session), in_background);
  }
  EXPECT_EQ(session->report().threads, with_all_cores);
}

TEST(Threads, SessionsShareWorkersAndTheLastOneEndsThem) {
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const std::ptrdiff_t before = thread_count();
  {
    Session alone(small_network(), {.threads = 1});
    run(alone);
    EXPECT_EQ(thread_count(), before);
    Session first(small_network(), {.threads = 4});
    Session second(small_network(), {.threads = 4});
    EXPECT_EQ(run(first), run(alone));
    EXPECT_EQ(run(second), run(alone));
    EXPECT_EQ(thread_count(), before + 3);
  }
  EXPECT_TRUE(thread_count_settles_at(before));
}

TEST(Threads, TheLibraryCanBeUnloadedAsSoonAsItsLastSessionIsGone) {
  const std::string bytes = model_bytes({.inputs = {value_info("x", ElementType::f32, {-1})},
                                         .nodes = {node("Exp", {"x"}, {"y"})},
                                         .outputs = {"y"}});
  const std::ptrdiff_t before = thread_count();
  with_library_function(FALCONET_TEST_PLUGIN, "run_on_four_threads", [&](void* function) {
    const auto run_inside = reinterpret_cast<float (*)(const void*, std::size_t)>(function);
    EXPECT_EQ(run_inside(bytes.data(), bytes.size()), 1);
  });
  EXPECT_TRUE(thread_count_settles_at(before));
}

TEST(Threads, ClonesRunAtOnceAndAgree) {
  Session original(small_network(), {.threads = 2});
  std::vector<std::future<std::vector<float>>> results;
  results.reserve(5);
  for (int i = 0; i < 5; ++i) {
    results.push_back(std::async(std::launch::async, [clone = original.clone()]() mutable {
      for (int round = 0; round < 4; ++round) run(clone);
      return run(clone);
    }));
  }
  const std::vector<float> expected = run(original);
  for (auto& result : results) EXPECT_EQ(result.get(), expected);
}

TEST(Threads, TheChildOfAForkCanDestroyASessionOrRunIt) {
  if (!can_fork()) GTEST_SKIP() << "this system has no fork";
  auto session = std::make_unique<Session>(small_network(), SessionOptions{.threads = 2});
  const std::vector<float> expected = run(*session);
  for (const bool runs : {false, true}) {
    if (runs && !child_can_start_threads) continue;
    const int status = status_in_child([&] {
      const bool is_right = !runs || run(*session) == expected;
      session.reset();
      return is_right;
    });
    EXPECT_EQ(status, 0);
  }
  EXPECT_EQ(run(*session), expected);
}

TEST(Threads, EveryThreadKeepsSubnormalsAndTheCallerGetsItsModeBack) {
  const Model doubling = model({.inputs = {value_info("x", ElementType::f32, {-1})},
                                .nodes = {node("Add", {"x", "x"}, {"y"})},
                                .outputs = {"y"}});
  Session session(doubling, {.threads = 2});
  const std::vector<float> tiny(1 << 20, 1e-40F);
  for (const platform::Subnormals mode :
       {platform::Subnormals::flush, platform::Subnormals::keep}) {
    Tensor y;
    {
      const platform::SubnormalScope scope(mode);
      y = session.run({{"x", Tensor::wrap(tiny.data(), {std::ssize(tiny)})}})[0];
      EXPECT_EQ(platform::subnormals(), mode);
    }
    EXPECT_TRUE(elements(y) == std::vector<float>(tiny.size(), 2 * tiny[0]));
  }
}

}  // namespace
}  // namespace falconet::testing
