// Winograd's method for 3x3 convolutions of floats.
#include "backends/cpu/winograd/float_routine.h"

namespace falconet::cpu {
namespace {

template <typename T>
class SquareWinogradRoutine final : public FloatWinogradRoutine<T> {
 public:
  SquareWinogradRoutine(const Convolution& convolution, std::uint8_t size,
                        const StepContext& context)
      : FloatWinogradRoutine<T>(convolution, square_tile(size), context),
        input_(context.kernels.find(kernel::winograd_input<T>, {.size = size})),
        output_(context.kernels.find(kernel::winograd_output<T>, {.size = size})),
        direct_(context.kernels.find(kernel::winograd_direct<T>, {.size = size})) {
    const auto weights = context.kernels.find(kernel::winograd_weights, {.size = size});
    this->pack(context, weights);
  }

 private:
  using InputTile = WinogradRoutine::InputTile;
  using OutputTile = WinogradRoutine::OutputTile;

  bool transform_input(const RunContext& context, const InputTile& tile,
                       Matrix<void> positions) const override {
    return input_(this->input_job(context, tile, positions));
  }

  void transform_output(const RunContext& context, Matrix<const void> positions,
                        const OutputTile& tile) const override {
    output_(this->output_job(context, positions, tile));
  }

  void convolve(const RunContext& context, const InputTile& inputs, Matrix<const void> weights,
                const OutputTile& tile) const override {
    direct_(this->direct_job(context, inputs, weights, tile));
  }

  KernelFor<kernel::winograd_input<T>> input_;
  KernelFor<kernel::winograd_output<T>> output_;
  KernelFor<kernel::winograd_direct<T>> direct_;
};

template <typename T>
RoutinePtr make_square_winograd_in(const Convolution& convolution, const GemmFormat& direct,
                                   const StepContext& context) {
  const GemmFormat& format = context.kernels.find(kernel::gemm<T>).format();
  if (!suits_float_winograd(convolution, format, context)) return nullptr;
  std::uint8_t best = 1;
  double least = winograd_cycles(convolution, direct, context, direct_tile(convolution));
  for (const std::uint8_t size : {2, 4, 6}) {
    // The transforms read the GEMM's panels, so their vectors must be of one width.
    const auto weights = context.kernels.find(kernel::winograd_weights, {.size = size});
    if (!context.kernels.find(kernel::winograd_input<T>, {.size = size}) ||
        weights.format().lanes * Index{sizeof(float)} != format.lanes * Index{sizeof(T)}) {
      continue;
    }
    const double cycles = winograd_cycles(convolution, format, context, square_tile(size));
    if (cycles >= least) continue;
    best = size;
    least = cycles;
  }
  return best > 1 ? std::make_unique<SquareWinogradRoutine<T>>(convolution, best, context)
                  : nullptr;
}

RoutinePtr make_square_winograd(const Convolution& convolution, const StepContext& context) {
  if (!context.step.is<Conv>() || !suits_square_tiles(convolution, context)) return nullptr;
  if (feature::halves.is_built && convolution.is_in(DType::f16)) {
    return make_square_winograd_in<Float16>(
        convolution, context.kernels.find(kernel::gemm<Float16>).format(), context);
  }
  return make_square_winograd_in<float>(convolution, direct_gemm(convolution, context).format(),
                                        context);
}

}  // namespace

extern constinit const ConvolutionMethod square_winograd_method = make_square_winograd;

}  // namespace falconet::cpu
