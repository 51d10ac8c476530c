// The routine for NonMaxSuppression. Threads share out the classes. The candidates are a heap,
// since the limit is often reached long before the last of them.
#include <algorithm>

#include "backends/cpu/kernels/select/kernels.h"
#include "backends/cpu/parallel_loop.h"
#include "backends/cpu/routines.h"
#include "backends/reference/box.h"

namespace falconet::cpu {
namespace {

class SuppressionRoutine final : public Routine {
 public:
  explicit SuppressionRoutine(const StepContext& context)
      : corners_(context.input(0)),
        scores_(context.input(1)),
        most_overlap_(context.input(2)),
        least_score_(context.input(3)),
        survivors_(context.output()),
        count_(context.operand(context.step.outputs[1])),
        overlaps_(context.kernels.find(kernel::overlaps)),
        limit_(context.primitive<NonMaxSuppression>().limit),
        groups_(scores_.shape[0] * scores_.shape[1]) {
    kernel = "heap";
    scratch.shared = static_cast<std::size_t>(groups_) * sizeof(Index);
    scratch.per_thread = static_cast<std::size_t>(scores_.shape[2]) * sizeof(Candidate);
    kept_offset_ = append_to(scratch.per_thread,
                             static_cast<std::size_t>(limit_) * box_fields * sizeof(float));
    loop_ = {1, groups_, 1,
             task_count(4 * static_cast<double>(element_count(scores_.shape)), context.threads())};
  }

  // Each class first writes to its own part of the output.
  void run(const RunContext& context) const override {
    auto* counts = reinterpret_cast<Index*>(context.shared_scratch);
    auto* rows = survivors_.data<Survivor>(context);
    loop_.run(context, [&](Index /*run*/, Range groups, int thread) {
      for (Index group = groups.begin; group < groups.end; ++group) {
        counts[group] =
            suppress(context, group, context.scratch_of<std::byte>(thread), rows + group * limit_);
      }
    });
    context.deadline.check();
    Index total = 0;
    for (Index group = 0; group < groups_; total += counts[group++]) {
      std::memmove(rows + total, rows + group * limit_,
                   static_cast<std::size_t>(counts[group]) * sizeof(Survivor));
    }
    *count_.data<Index>(context) = total;
  }

 private:
  using Survivor = std::array<Index, 3>;

  struct Candidate {
    bool operator<(const Candidate& other) const {
      return score < other.score || (score == other.score && box > other.box);
    }

    float score;
    Index box;
  };

  Index suppress(const RunContext& context, Index group, std::byte* memory,
                 Survivor* survivors) const {
    constexpr Index boxes_per_check = 256;
    const Index sample = group / scores_.shape[1];
    const Index kind = group % scores_.shape[1];
    auto* const heap = reinterpret_cast<Candidate*>(memory);
    Candidate* end = list_candidates(context, sample, kind, heap);
    std::make_heap(heap, end);

    const HostView corners = corners_.view(context);
    auto* kept = reinterpret_cast<float*>(memory + kept_offset_);
    OverlapJob job{.others = {kept, limit_},
                   .most_overlap = most_overlap_.view(context).load<float>(0)};
    while (end != heap && job.count < limit_) {
      if ((end - heap) % boxes_per_check == 0 && context.deadline.has_passed()) break;
      std::pop_heap(heap, end--);
      const auto box = reference::Box::at(corners, sample, end->box);
      job.box = {box.top, box.left, box.bottom, box.right, box.area()};
      if (overlaps_(job)) continue;
      for (Index field = 0; const float value : job.box) kept[field++ * limit_ + job.count] = value;
      survivors[job.count++] = {sample, kind, end->box};
    }
    return job.count;
  }

  Candidate* list_candidates(const RunContext& context, Index sample, Index kind,
                             Candidate* list) const {
    const float* scores = scores_.data<float>(context) + dot({sample, kind}, scores_.strides);
    const auto least = least_score_.view(context).load<float>(0);
    const Index stride = scores_.strides[2];
    for (Index box = 0, boxes = scores_.shape[2]; box < boxes; ++box) {
      if (scores[box * stride] > least) *list++ = {scores[box * stride], box};
    }
    return list;
  }

  HostOperand corners_;
  HostOperand scores_;
  HostOperand most_overlap_;
  HostOperand least_score_;
  HostOperand survivors_;
  HostOperand count_;
  KernelFor<kernel::overlaps> overlaps_;
  Index limit_;
  Index groups_;  // Each class of each sample.
  std::size_t kept_offset_ = 0;
  ParallelLoop loop_;
};

bool has_float_scores(const Program& program, const Step& step) {
  return program.dtype(step.inputs[1]) == DType::f32;
}

}  // namespace

extern constinit const RoutineTable suppression_routines = {
    {.primitive = kinds<NonMaxSuppression>,
     .make = construct<SuppressionRoutine>,
     .takes_types = has_float_scores},
};

}  // namespace falconet::cpu
