#include "backends/host/host_backend.h"

#include <chrono>

#include "backends/step_info.h"

namespace falconet {
namespace {

class RoutineList final : public Executable {
 public:
  RoutineList(const Program& program, std::span<const Step> steps, std::string device)
      : program_(program), steps_(steps), device_(std::move(device)) {}

  void add(RoutinePtr routine) { routines_.push_back(std::move(routine)); }

  void run(const RunContext& context) const override {
    std::size_t step = 0;
    try {
      if (context.observer != nullptr) describe_steps();
      for (; step < routines_.size(); ++step) {
        if (context.observer != nullptr) {
          run_observed(step, context);
        } else {
          routines_[step]->run(context);
        }
        context.deadline.check();
      }
    } catch (const Error& error) {
      blame(program_, steps_[step], error);
    }
  }

  ScratchSize scratch() const override {
    ScratchSize most;
    for (const RoutinePtr& routine : routines_) most.cover(routine->scratch);
    return most;
  }

  std::vector<Fallback> fallbacks() const override {
    std::vector<Fallback> found;
    for (std::size_t step = 0; step < routines_.size(); ++step) {
      const std::string& reason = routines_[step]->fallback_reason;
      const NodeList& nodes = steps_[step].nodes;
      if (!reason.empty() && !nodes.empty()) found.push_back({nodes[0]->name, "reference", reason});
    }
    return found;
  }

 private:
  void describe_steps() const {
    for (std::size_t step = descriptions_.size(); step < routines_.size(); ++step) {
      StepInfo info = describe_step(program_, steps_[step]);
      info.kernel = routines_[step]->kernel;
      info.device = routines_[step]->fallback_reason.empty() ? device_ : "reference";
      descriptions_.push_back(std::move(info));
    }
  }

  void run_observed(std::size_t step, const RunContext& context) const {
    context.observer->step_started(descriptions_[step]);
    const auto start = std::chrono::steady_clock::now();
    routines_[step]->run(context);
    context.observer->step_finished(descriptions_[step], std::chrono::steady_clock::now() - start);
  }

  const Program& program_;
  std::span<const Step> steps_;
  std::string device_;
  std::vector<RoutinePtr> routines_;
  mutable std::vector<StepInfo> descriptions_;  // Made for the first observer.
};

}  // namespace

std::unique_ptr<Executable> HostBackend::compile(const Program& program,
                                                 const CompileContext& context) const {
  return compile_steps(program, program.steps, context);
}

std::unique_ptr<Executable> HostBackend::compile_steps(const Program& program,
                                                       std::span<const Step> steps,
                                                       const CompileContext& context) const {
  auto list = std::make_unique<RoutineList>(program, steps, name());
  for (const Step& step : steps) {
    try {
      list->add(compile_step(program, step, context));
      context.deadline.check();
    } catch (const Error& error) {
      blame(program, step, error);
    }
  }
  return list;
}

}  // namespace falconet
