// The routine for Sort. It keeps a list of the best elements so far, and sifts the rest by the
// worst of those, which a vector at a time rejects nearly all.
#include <algorithm>

#include "backends/cpu/kernels/copy/kernels.h"
#include "backends/cpu/kernels/select/kernels.h"
#include "backends/cpu/parallel_loop.h"
#include "backends/cpu/routines.h"

namespace falconet::cpu {
namespace {

class SortRoutine final : public Routine {
 public:
  SortRoutine(KernelFor<kernel::sift> sift, const StepContext& context)
      : input_(context.input(0)),
        output_(context.output()),
        attributes_(context.primitive<Sort>()),
        sift_(sift),
        copy_(context.kernels.find(kernel::copy)),
        length_(input_.shape[attributes_.axis]),
        kept_(output_.shape[attributes_.axis]),
        lines_(with(input_.shape, attributes_.axis, 1)) {
    kernel = "sift and select";
    scratch.per_thread =
        static_cast<std::size_t>(std::min(2 * kept_ + longest_chunk, length_)) * sizeof(Ranked);
    const double cycles =
        static_cast<double>(element_count(lines_)) * static_cast<double>(length_ + 100 * kept_);
    loop_ = {1, element_count(lines_), 1, task_count(cycles, context.threads())};
  }

  void run(const RunContext& context) const override {
    loop_.run(context, [&](Index /*run*/, Range lines, int thread) {
      auto* list = context.scratch_of<Ranked>(thread);
      for (Index line = lines.begin; line < lines.end; ++line) {
        rank(
            input_.data(context) + offset_at(line, lines_, input_.strides) * bytes_of(input_.dtype),
            list);
        Index* output = output_.data<Index>(context) + offset_at(line, lines_, output_.strides);
        for (Index i = 0; i < kept_; ++i)
          output[i * output_.strides[attributes_.axis]] = list[i].index;
      }
    });
  }

 private:
  // Chunks start short, so that a bound is known early, and double up to this.
  static constexpr Index longest_chunk = 1024;
  // Up to this many are kept in order as they come. A longer list is halved whenever it has
  // doubled.
  static constexpr Index most_inserted = 32;

  void rank(const std::byte* line, Ranked* list) const {
    const Index size = bytes_of(input_.dtype);
    const Index stride = input_.strides[attributes_.axis] * size;
    std::byte gathered[longest_chunk * sizeof(double)];
    SiftJob job{.descending = attributes_.descending, .bound = ~std::uint64_t{0}};
    for (Index count = 0, done = 0; done < length_; done = job.indices.end) {
      job.indices = {done, std::min(done + std::clamp<Index>(done, 16, longest_chunk), length_)};
      job.elements = line + done * stride;
      if (stride != size) {
        copy_({.source = std::exchange(job.elements, gathered),
               .target = gathered,
               .size = size,
               .columns = {job.indices.size(), stride, size}});
      }
      job.list = list + count;
      const Index listed = count + sift_(job);
      if (kept_ <= most_inserted) {
        count = insert(list, count, listed);
      } else if (listed >= 2 * kept_ || job.indices.end == length_) {
        std::nth_element(list, list + kept_ - 1, list + listed);
        count = kept_;
      } else {
        count = listed;
        continue;
      }
      if (count < kept_) continue;
      // A later element must beat the worst, since equal ones keep their order.
      if (list[kept_ - 1].key == 0) break;
      job.bound = list[kept_ - 1].key - 1;
    }
    if (kept_ > most_inserted) std::sort(list, list + kept_);
  }

  // Moves the entries after the `count` that are in order into those. Gives how many are kept.
  Index insert(Ranked* list, Index count, Index listed) const {
    for (const Ranked entry : std::span(list + count, list + listed)) {
      if (count == kept_ && entry.key >= list[count - 1].key) continue;
      count = std::min(count + 1, kept_);
      Index place = count - 1;
      for (; place > 0 && entry.key < list[place - 1].key; --place) list[place] = list[place - 1];
      list[place] = entry;
    }
    return count;
  }

  HostOperand input_;
  HostOperand output_;
  Sort attributes_;
  KernelFor<kernel::sift> sift_;
  KernelFor<kernel::copy> copy_;
  Index length_;
  Index kept_;
  Shape lines_;
  ParallelLoop loop_;
};

RoutinePtr make_sort(const StepContext& context) {
  const auto sift =
      context.kernels.find(kernel::sift, {.from = context.program.dtype(context.step.inputs[0])});
  return sift ? std::make_unique<SortRoutine>(sift, context) : nullptr;
}

}  // namespace

extern constinit const RoutineTable sort_routines = {
    {.primitive = kinds<Sort>, .make = make_sort, .takes_types = always},
};

}  // namespace falconet::cpu
