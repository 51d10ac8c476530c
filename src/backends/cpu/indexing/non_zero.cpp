// The routine for NonZero. It reads eight flags at a time: once to count each task's results, and
// once to write them.
#include <bit>
#include <numeric>

#include "backends/cpu/parallel_loop.h"
#include "backends/cpu/routines.h"

namespace falconet::cpu {
namespace {

static_assert(std::endian::native == std::endian::little);

class NonZeroRoutine final : public Routine {
 public:
  explicit NonZeroRoutine(const StepContext& context)
      : mask_(context.input(0, Layout::dense)),
        coordinates_(context.output()),
        count_(context.operand(context.step.outputs[1])),
        flags_(element_count(mask_.shape)),
        tasks_(task_count(static_cast<double>(flags_), context.threads())) {
    kernel = "words";
    scratch.shared = static_cast<std::size_t>(tasks_ + 1) * sizeof(Index);
  }

  void run(const RunContext& context) const override {
    auto* starts = reinterpret_cast<Index*>(context.shared_scratch);
    const auto count = [&](Index task, int /*thread*/) {
      Index total = 0;
      for_each_word(context, task, [&](Index /*first*/, std::uint64_t ones) {
        total += static_cast<Index>(ones * low_bits >> 56U);  // The top byte gets the sum of all.
      });
      starts[task + 1] = total;
    };
    starts[0] = 0;
    context.team.run(tasks_, count, context.deadline);
    std::partial_sum(starts, starts + tasks_ + 1, starts);
    context.team.run(
        tasks_, [&](Index task, int /*thread*/) { write(context, task, starts[task]); },
        context.deadline);
    *count_.data<Index>(context) = starts[tasks_];
  }

 private:
  static constexpr std::uint64_t low_bits = 0x0101010101010101;

  // Gives `visit` the position of each eight flags, and a word whose bytes are their zeros and
  // ones.
  template <typename Visit>
  void for_each_word(const RunContext& context, Index task, Visit visit) const {
    constexpr std::uint64_t sevens = low_bits * 0x7F;
    const std::byte* flags = mask_.data(context);
    const auto [begin, end] = even_part(flags_, tasks_, task);
    for (Index first = begin; first < end; first += 8) {
      std::uint64_t word = 0;
      end - first >= 8 ? std::memcpy(&word, flags + first, 8)
                       : std::memcpy(&word, flags + first, static_cast<std::size_t>(end - first));
      visit(first, (((word & sevens) + sevens) | word) >> 7U & low_bits);
    }
  }

  void write(const RunContext& context, Index task, Index start) const {
    const int last = mask_.shape.rank() - 1;
    const Index width = mask_.shape[last];
    const Index row_stride = coordinates_.strides[0];
    Index* target = coordinates_.data<Index>(context) + start;
    AxisList outer = mask_.shape;  // The coordinates of the line that starts at `line`.
    Index line = -width;
    for_each_word(context, task, [&](Index first, std::uint64_t ones) {
      for (; ones != 0; ones &= ones - 1, ++target) {
        const Index position = first + std::countr_zero(ones) / 8;
        if (position - line >= width) {
          line = position - position % width;
          Index rest = position / width;
          for (int axis = last - 1; axis >= 0; rest /= mask_.shape[axis--])
            outer[axis] = rest % mask_.shape[axis];
        }
        for (int axis = 0; axis < last; ++axis) target[axis * row_stride] = outer[axis];
        target[last * row_stride] = position - line;
      }
    });
  }

  HostOperand mask_;
  HostOperand coordinates_;
  HostOperand count_;
  Index flags_;
  Index tasks_;
};

}  // namespace

extern constinit const RoutineTable non_zero_routines = {
    {.primitive = kinds<NonZero>,
     .make = construct<NonZeroRoutine>,
     .takes_types = always,
     .set_traits = [](const StepQuery& /*query*/,
                      StepTraits& traits) { traits.inputs[0] = Layout::dense; }},
};

}  // namespace falconet::cpu
