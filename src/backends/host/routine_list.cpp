#include "backends/host/routine_list.h"

#include <numeric>

#include "backends/step_info.h"
#include "core/prefetch.h"

namespace falconet {
namespace {

// In a partition, both kinds of scratch come out of the thread's own, the shared one first.
std::size_t thread_scratch_offset(const Routine& routine) {
  return static_cast<std::size_t>(
      round_up(static_cast<Index>(routine.scratch.shared), memory_alignment));
}

}  // namespace

RoutineList::RoutineList(const Program& program, std::span<const Step> steps, std::string device)
    : program_(program), steps_(steps), device_(std::move(device)) {
  routines_.reserve(steps.size());
  regions_.reserve(steps.size());
  for (std::size_t first = 0, end = 0; first < steps.size(); first = end) {
    end = region_end(steps, first);
    regions_.push_back({first, end, steps[end - 1].partition});
  }
}

void RoutineList::add(RoutinePtr routine) {
  const ScratchSize in_partition{.per_thread =
                                     thread_scratch_offset(*routine) + routine->scratch.per_thread};
  scratch_.cover(steps_[routines_.size()].partition == 0 ? routine->scratch : in_partition);
  routines_.push_back(std::move(routine));
}

void RoutineList::run(const RunContext& context) const {
  if (context.observer != nullptr) describe_steps();
  for (const Region& region : regions_) {
    try {
      context.observer != nullptr ? run_observed(region, context) : run_region(region, context);
      context.deadline.check();
    } catch (const Error& error) {
      fail_at_step(program_, steps_[region.first], error);
    }
  }
}

// Since the last run, other steps have pushed the routines themselves out of the near caches. The
// next one has arrived by now, and can say what it needs in turn.
void RoutineList::run_step(std::size_t number, const RunContext& context) const {
  constexpr std::size_t usual_routine_bytes = 1536;
  if (number + 2 < routines_.size()) {
    prefetch_to_l2(
        {reinterpret_cast<const std::byte*>(routines_[number + 2].get()), usual_routine_bytes});
  }
  if (number + 1 < routines_.size()) routines_[number + 1]->prefetch();
  const platform::SubnormalScope mode(routines_[number]->subnormals);
  routines_[number]->run(context);
}

void RoutineList::run_region(Region region, const RunContext& context) const {
  if (region.partitions == 0) return run_step(region.first, context);
  const auto task = [&](Index number, int thread) {
    run_partition(region, static_cast<int>(number) + 1, context, thread);
  };
  context.team.run(region.partitions, task, context.deadline);
}

void RoutineList::run_partition(Region region, int partition, const RunContext& context,
                                int thread) const {
  const Deadline never;
  RunContext own{.buffers = context.buffers,
                 .shared_scratch = context.scratch_of<std::byte>(thread),
                 .team = context.team.serial(),
                 .deadline = never};
  const auto steps = std::ranges::equal_range(
      steps_.subspan(region.first, region.end - region.first), partition, {}, &Step::partition);
  for (const Step& step : steps) {
    if (context.deadline.has_passed()) return;
    const auto number = static_cast<std::size_t>(&step - steps_.data());
    own.thread_scratch = own.shared_scratch + thread_scratch_offset(*routines_[number]);
    const Clock::time_point start =
        context.observer != nullptr ? Clock::now() : Clock::time_point{};
    run_step(number, own);
    if (context.observer != nullptr) times_in_partitions_[number] = Clock::now() - start;
  }
}

// Steps that ran side by side divide the region's time among them, so that all times add up.
void RoutineList::run_observed(Region region, const RunContext& context) const {
  RunObserver& observer = *context.observer;
  observer.step_started(descriptions_[region.first]);
  const Clock::time_point start = Clock::now();
  run_region(region, context);
  const Clock::duration elapsed = Clock::now() - start;
  if (region.partitions == 0) {
    return observer.step_finished(descriptions_[region.first], elapsed);
  }
  context.deadline.check();
  const std::span times =
      std::span(times_in_partitions_).subspan(region.first, region.end - region.first);
  const auto total = std::accumulate(times.begin(), times.end(),
                                     std::chrono::duration<double>(Clock::duration(1)));
  for (std::size_t step = region.first; step < region.end; ++step) {
    if (step > region.first) observer.step_started(descriptions_[step]);
    observer.step_finished(descriptions_[step],
                           std::chrono::round<std::chrono::nanoseconds>(
                               elapsed * (times_in_partitions_[step] / total)));
  }
}

void RoutineList::describe_steps() const {
  times_in_partitions_.resize(routines_.size());
  for (std::size_t step = descriptions_.size(); step < routines_.size(); ++step) {
    StepInfo info = describe_step(program_, steps_[step]);
    info.kernel = routines_[step]->kernel;
    info.device = routines_[step]->fallback_reason.empty() ? device_ : "reference";
    descriptions_.push_back(std::move(info));
  }
}

std::vector<Fallback> RoutineList::fallbacks() const {
  std::vector<Fallback> found;
  for (std::size_t step = 0; step < routines_.size(); ++step) {
    const std::string& reason = routines_[step]->fallback_reason;
    const NodeList& nodes = steps_[step].nodes;
    if (!reason.empty() && !nodes.empty()) found.push_back({nodes[0]->name, "reference", reason});
  }
  return found;
}

}  // namespace falconet
