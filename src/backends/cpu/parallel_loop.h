// A parallel for loop: cuts a step's work into tasks for the team.
#pragma once

#include <algorithm>

#include "backends/backend.h"

namespace falconet::cpu {

/// How many tasks work of about this many processor cycles should become.
Index task_count(double cycles, int threads);

/// A loop over `runs` runs of `length` units. Tasks cut a run only at multiples of `granule`.
class ParallelLoop {
 public:
  ParallelLoop() = default;
  ParallelLoop(Index runs, Index length, Index granule, Index tasks)
      : length_(length),
        granule_(granule),
        granules_per_run_(divide_up(length, granule)),
        granules_(runs * granules_per_run_),
        tasks_(std::min(tasks, granules_)) {}

  /// Calls `body(run, part, thread)` until every part of every run is done.
  template <typename Body>
  void run(const RunContext& context, const Body& body) const {
    const auto task = [&](Index number, int thread) {
      const Range share = even_part(granules_, tasks_, number);
      Index run = share.begin / granules_per_run_;
      Index first = share.begin % granules_per_run_;
      for (Index left = share.size(); left > 0; ++run) {
        const Index count = std::min(left, granules_per_run_ - first);
        body(run, Range{first * granule_, std::min((first + count) * granule_, length_)}, thread);
        left -= count;
        first = 0;
      }
    };
    context.team.run(tasks_, task, context.deadline);
  }

 private:
  Index length_ = 0;
  Index granule_ = 1;
  Index granules_per_run_ = 1;
  Index granules_ = 0;
  Index tasks_ = 0;
};

}  // namespace falconet::cpu
