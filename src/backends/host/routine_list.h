// Runs a program's routines in turn, and those of a region's partitions side by side.
#pragma once

#include <chrono>
#include <vector>

#include "backends/host/routine.h"

namespace falconet {

class RoutineList final : public Executable {
 public:
  RoutineList(const Program& program, std::span<const Step> steps, std::string device);

  /// For the next step. In a partition, it must have been made for one thread, and must not throw.
  void add(RoutinePtr routine);

  void run(const RunContext& context) const override;
  ScratchSize scratch() const override { return scratch_; }
  std::vector<Fallback> fallbacks() const override;

 private:
  using Clock = std::chrono::steady_clock;

  struct Region {
    std::size_t first;
    std::size_t end;
    int partitions;
  };

  void run_step(std::size_t number, const RunContext& context) const;
  void run_region(Region region, const RunContext& context) const;
  void run_partition(Region region, int partition, const RunContext& context, int thread) const;
  void run_observed(Region region, const RunContext& context) const;
  void describe_steps() const;

  const Program& program_;
  std::span<const Step> steps_;
  std::string device_;
  std::vector<Region> regions_;
  std::vector<RoutinePtr> routines_;
  ScratchSize scratch_;
  // Made for the first observer.
  mutable std::vector<StepInfo> descriptions_;
  mutable std::vector<std::chrono::duration<double>> times_in_partitions_;
};

}  // namespace falconet
