// The routines for Random and Determinant.
#include <random>

#include "backends/cpu/kernels/gemm/typed_kernels.h"
#include "backends/cpu/parallel_loop.h"
#include "backends/cpu/routines.h"

namespace falconet::cpu {
namespace {

// Each pair of numbers is a hash of its position, by SplitMix64's finalizer, so threads can share
// them.
class RandomRoutine final : public Routine {
 public:
  explicit RandomRoutine(const StepContext& context)
      : output_(context.output()),
        loop_(
            1, element_count(output_.shape), 2,
            task_count(2 * static_cast<double>(element_count(output_.shape)), context.threads())) {
    kernel = "splitmix";
  }

  void run(const RunContext& context) const override {
    std::random_device device;
    const std::uint64_t start = std::uint64_t{device()} << 32U | device();
    loop_.run(context, [&, numbers = output_.data<float>(context)](Index /*run*/, Range part,
                                                                   int /*thread*/) {
      const auto fraction = [](std::uint64_t bits) {
        return static_cast<float>(static_cast<std::int32_t>(bits & 0xFFFFFFU)) * 0x1p-24F;
      };
      for (Index i = part.begin; i < part.end; i += 2) {
        std::uint64_t bits = start + static_cast<std::uint64_t>(i / 2) * 0x9E3779B97F4A7C15U;
        bits = (bits ^ bits >> 30U) * 0xBF58476D1CE4E5B9U;
        bits = (bits ^ bits >> 27U) * 0x94D049BB133111EBU;
        bits ^= bits >> 31U;
        numbers[i] = fraction(bits);
        if (i + 1 < part.end) numbers[i + 1] = fraction(bits >> 32U);
      }
    });
  }

 private:
  HostOperand output_;
  ParallelLoop loop_;
};

// A seed's stream is NumPy's, which is sequential.
bool is_unseeded_float32(const Program& program, const Step& step) {
  return !step.as<Random>()->seed && program.dtype(step.outputs[0]) == DType::f32;
}

class DeterminantRoutine final : public Routine {
 public:
  explicit DeterminantRoutine(const StepContext& context)
      : input_(context.input(0)),
        output_(context.output()),
        determinant_(context.kernels.find(kernel::determinant)),
        size_(input_.shape[1]),
        loop_(1, input_.shape[0], 1,
              task_count(static_cast<double>(element_count(input_.shape) * (size_ + 32)) / 8,
                         context.threads())) {
    kernel = "elimination";
    scratch.per_thread = TensorType{DType::f64, {size_, size_}}.bytes();
  }

  void run(const RunContext& context) const override {
    loop_.run(context, [&](Index /*run*/, Range matrices, int thread) {
      auto* copy = context.scratch_of<double>(thread);
      for (Index number = matrices.begin; number < matrices.end; ++number) {
        for (Index row = 0; row < size_; ++row) {
          const float* source =
              input_.data<float>(context) + number * input_.strides[0] + row * input_.strides[1];
          for (Index column = 0; column < size_; ++column)
            copy[row * size_ + column] = source[column * input_.strides[2]];
        }
        output_.data<float>(context)[number] = static_cast<float>(determinant_(copy, size_));
      }
    });
  }

 private:
  HostOperand input_;
  HostOperand output_;
  KernelFor<kernel::determinant> determinant_;
  Index size_;
  ParallelLoop loop_;
};

// A larger matrix would go too long without a look at the deadline.
bool has_small_float_matrices(const Program& program, const Step& step) {
  return takes_float32(program, step) && program.shape(step.inputs[0])[1] <= 512;
}

}  // namespace

extern constinit const RoutineTable numerics_routines = {
    {.primitive = kinds<Random>,
     .make = construct<RandomRoutine>,
     .takes_types = is_unseeded_float32},
    {.primitive = kinds<Determinant>,
     .make = construct<DeterminantRoutine>,
     .takes_types = has_small_float_matrices},
};

}  // namespace falconet::cpu
