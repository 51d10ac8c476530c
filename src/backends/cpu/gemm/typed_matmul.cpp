// The routine for MatMul in float64, int32 and int64.
#include "backends/cpu/block_loop.h"
#include "backends/cpu/gemm/matmul.h"
#include "backends/cpu/kernels/gemm/typed_kernels.h"
#include "backends/cpu/routines.h"
#include "core/fail.h"

namespace falconet::cpu {
namespace {

class TypedMatMulRoutine final : public Routine {
 public:
  explicit TypedMatMulRoutine(const StepContext& context)
      : left_(context.input(0, Layout::rows)),
        right_(context.input(1, Layout::rows)),
        bias_(context.input(2, Layout::rows)),
        output_(context.output()),
        gemm_(context.kernels.find(kernel::typed_gemm, {.from = output_.dtype})),
        loop_(output_.shape, Cut::rows, 0.3 * static_cast<double>(left_.shape.back()),
              context.threads()) {
    kernel = message("gemm of {}", output_.dtype);
    while (right_.strides.rank() < output_.shape.rank()) right_.strides.insert(0, 0);
  }

  void run(const RunContext& context) const override {
    loop_.run(context, [&](const BlockLoop::Place& place, int /*thread*/) {
      const auto rows_of = [&](const HostOperand& operand, Index first) {
        const Index stride = operand.strides[place.outer.rank()];
        const Index offset =
            offset_at(place.position, place.outer, operand.strides) + first * stride;
        return Matrix<std::byte>{operand.data(context) + offset * bytes_of(operand.dtype), stride};
      };
      const auto [left, left_stride] = rows_of(left_, place.row);
      const auto [right, right_stride] = rows_of(right_, 0);
      gemm_({{left, left_stride},
             {right, right_stride},
             bias_.data(context),
             rows_of(output_, place.row),
             place.block,
             left_.shape.back()});
    });
  }

 private:
  HostOperand left_;
  HostOperand right_;
  HostOperand bias_;
  HostOperand output_;
  KernelFor<kernel::typed_gemm> gemm_;
  BlockLoop loop_;
};

bool is_typed_matmul(const Program& program, const Step& step) {
  const DType dtype = program.dtype(step.inputs[0]);
  return (dtype == DType::f64 || dtype == DType::i32 || dtype == DType::i64) &&
         step.as<MatMul>()->epilogue.empty();
}

}  // namespace

extern constinit const RoutineTable typed_matmul_routines = {
    {.primitive = kinds<MatMul>,
     .make = construct<TypedMatMulRoutine>,
     .takes_types = is_typed_matmul,
     .supports = is_typed_matmul,
     .set_traits =
         [](const StepQuery& query, StepTraits& traits) {
           set_matmul_traits(query, traits);
           traits.inputs[1] = Layout::rows;
         }},
};

}  // namespace falconet::cpu
