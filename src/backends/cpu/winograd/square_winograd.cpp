// Winograd's method for 3x3 convolutions in float32.
#include "backends/cpu/winograd/float_routine.h"

namespace falconet::cpu {
namespace {

class SquareWinogradRoutine final : public FloatWinogradRoutine {
 public:
  SquareWinogradRoutine(const Convolution& convolution, std::uint8_t size,
                        const StepContext& context)
      : FloatWinogradRoutine(convolution, square_tile(size), context),
        input_(context.kernels.find(kernel::winograd_input, {.size = size})),
        output_(context.kernels.find(kernel::winograd_output, {.size = size})),
        direct_(context.kernels.find(kernel::winograd_direct, {.size = size})) {
    const auto weights = context.kernels.find(kernel::winograd_weights, {.size = size});
    pack(context, weights);
  }

 private:
  bool transform_input(const RunContext& context, const InputTile& tile,
                       Matrix<void> positions) const override {
    return input_(input_job(context, tile, positions));
  }

  void transform_output(const RunContext& context, Matrix<const void> positions,
                        const OutputTile& tile) const override {
    output_(output_job(context, positions, tile));
  }

  void convolve(const RunContext& context, const InputTile& inputs, Matrix<const void> weights,
                const OutputTile& tile) const override {
    direct_(direct_job(context, inputs, weights, tile));
  }

  KernelFor<kernel::winograd_input> input_;
  KernelFor<kernel::winograd_output> output_;
  KernelFor<kernel::winograd_direct> direct_;
};

RoutinePtr make_square_winograd(const Convolution& convolution, const StepContext& context) {
  if (!suits_square_tiles(convolution, context) || !suits_float_winograd(convolution, context))
    return nullptr;
  const GemmFormat& format = context.kernels.find(kernel::gemm_f32).format();
  std::uint8_t best = 1;
  double least = winograd_cycles(convolution, direct_gemm(convolution, context).format(), context,
                                 direct_tile(convolution));
  for (const std::uint8_t size : {2, 4, 6}) {
    // The transforms read the GEMM's panels, so their vectors must be of one width.
    const auto weights = context.kernels.find(kernel::winograd_weights, {.size = size});
    if (!weights || weights.format().lanes != format.lanes) continue;
    const double cycles = winograd_cycles(convolution, format, context, square_tile(size));
    if (cycles >= least) continue;
    best = size;
    least = cycles;
  }
  return best > 1 ? std::make_unique<SquareWinogradRoutine>(convolution, best, context) : nullptr;
}

}  // namespace

extern constinit const ConvolutionMethod square_winograd_method = make_square_winograd;

}  // namespace falconet::cpu
