// One thread forks, or calls a session, while others are inside the library.
#include <gtest/gtest.h>

#include <atomic>
#include <functional>
#include <future>
#include <thread>

#include "core/log.h"
#include "falconet/c.h"
#include "support/onnx_writer.h"
#include "support/platform/system.h"

namespace falconet::testing {
namespace {

constexpr int threads_in_child = child_can_start_threads ? 2 : 1;

// Does something again and again on another thread, for as long as it lives.
class Background {
 public:
  explicit Background(std::function<void(int round)> work)
      : thread_([this, work = std::move(work)] {
          for (int round = 0; !is_done_; ++round) work(round);
        }) {}
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background() {
    is_done_ = true;
    thread_.join();
  }

 private:
  std::atomic<bool> is_done_ = false;
  std::thread thread_;
};

std::vector<float> run_on_square(Session& session, std::int64_t side) {
  return elements(session.run({{"x", random_floats({1, 3, side, side})}})[0]);
}

TEST(Fork, TheChildRunsASessionThatAnotherThreadWasPlanningOrRunning) {
  auto session =
      std::make_unique<Session>(small_network(), SessionOptions{.threads = threads_in_child});
  Session idle = session->clone();
  const std::vector<float> expected = run_on_square(idle, 32);
  const Background planner([&](int round) {
    run_on_square(*session, 16 + round % 37);
    if (round % 10 == 0) session->trim();
  });
  for (int round = 0; round < 90; ++round) {
    const auto check = [&] {
      const bool is_right = run_on_square(idle, 32) == expected &&
                            (round % 3 != 0 || run_on_square(*session, 32) == expected) &&
                            (round % 3 != 1 || session->report().threads == threads_in_child);
      session.reset();
      return is_right;
    };
    ASSERT_EQ(status_in_child(check), 0);
  }
}

TEST(Fork, TheChildLoadsConvertsAndLogsWhateverOtherThreadsWereDoing) {
  const Tensor numbers = tensor_of<float>({3}, {1, 2, 3});
  const auto copies = [&] { return elements(copy(numbers)) == std::vector<float>{1, 2, 3}; };
  const auto logs = [] {
    set_log_callback({});
    log_message(LogLevel::warning, "nobody listens");
    return true;
  };
  const auto loads = [] {
    Session session(small_network(), {.threads = 1});
    return !run_on_square(session, 16).empty();
  };
  const Background copier([&](int /*round*/) { copies(); });
  const Background logger([&](int /*round*/) { logs(); });
  const Background loader([&](int /*round*/) { loads(); });
  for (int round = 0; round < 90; ++round) {
    ASSERT_EQ(status_in_child([&] { return copies() && logs() && loads(); }), 0);
  }
}

TEST(Session, RefusesACallThatOverlapsAnotherAndFinishesTheFirst) {
  struct Intruder : RunObserver {
    void step_started(const StepInfo& /*step*/) override {
      std::thread([&] {
        EXPECT_EQ(error_from([&] { run_on_square(*session, 20); }).code(),
                  ErrorCode::invalid_argument);
        EXPECT_EQ(error_from([&] { session->trim(); }).code(), ErrorCode::invalid_argument);
      }).join();
    }
    Session* session = nullptr;
  } intruder;
  Session session(small_network(), {.threads = 1});
  intruder.session = &session;
  const Tensor y = session.run({{"x", random_floats({1, 3, 32, 32})}}, {.observer = &intruder})[0];
  EXPECT_EQ(elements(y), run_on_square(session, 32));
}

TEST(Fork, ASessionOfTheCInterfaceIsNotBusyInTheChild) {
  const std::string bytes = model_bytes({.inputs = {value_info("x", ElementType::f32, {1})},
                                         .nodes = {node("Neg", {"x"}, {"y"})},
                                         .outputs = {"y"}});
  falconet_model* model = nullptr;
  falconet_session* session = nullptr;
  falconet_session_options one_thread = FALCONET_SESSION_OPTIONS_INIT;
  one_thread.threads = 1;
  const falconet_bytes file = {bytes.data(), bytes.size(), {}};
  ASSERT_EQ(falconet_model_from_bytes(&file, nullptr, &model), 0);
  ASSERT_EQ(falconet_session_create(model, &one_thread, &session), 0);
  const auto negates = [&](const falconet_run_options* options) {
    float x = 3;
    float y = 0;
    const falconet_axes shape = {1, {1}};
    falconet_binding input = {"x", nullptr, nullptr};
    falconet_binding output = {"y", nullptr, nullptr};
    falconet_tensor_wrap(&x, false, FALCONET_F32, &shape, nullptr, nullptr, &input.tensor);
    falconet_tensor_wrap(&y, true, FALCONET_F32, &shape, nullptr, nullptr, &output.tensor);
    falconet_session_run(session, &input, 1, &output, 1, options);
    falconet_tensor_release(input.tensor);
    falconet_tensor_release(output.tensor);
    return y == -3;
  };

  // The run waits in its callback while another thread forks.
  int status = -1;
  std::function<void()> fork_elsewhere = [&] {
    status =
        std::async(std::launch::async, status_in_child, [&] { return negates(nullptr); }).get();
  };
  falconet_run_options options = FALCONET_RUN_OPTIONS_INIT;
  options.user = &fork_elsewhere;
  options.step_finished = [](void* user, const falconet_step* /*step*/) {
    (*static_cast<std::function<void()>*>(user))();
  };
  EXPECT_TRUE(negates(&options));
  EXPECT_EQ(status, 0);
  falconet_session_release(session);
  falconet_model_release(model);
}

}  // namespace
}  // namespace falconet::testing
