// Winograd's method for IntegerConv, where it is exact and faster.
#include "backends/cpu/integers/integer_gemm.h"
#include "backends/cpu/winograd/winograd.h"

namespace falconet::cpu {
namespace {

struct IntegerWinogradKernels {
  IntegerWinogradKernels(const Kernels& kernels, std::uint8_t tile_size)
      : size(tile_size),
        gemm(kernels.find(kernel::integer_gemm)),
        weights(kernels.find(kernel::integer_winograd_weights, {.size = tile_size})),
        input(kernels.find(kernel::integer_winograd_input, {.size = tile_size})),
        output(kernels.find(kernel::integer_winograd_output, {.size = tile_size})) {}

  Index size;
  IntegerGemmKernel gemm;
  KernelFor<kernel::integer_winograd_weights> weights;
  KernelFor<kernel::integer_winograd_input> input;
  KernelFor<kernel::integer_winograd_output> output;
};

class IntegerWinogradRoutine final : public WinogradRoutine {
 public:
  IntegerWinogradRoutine(const Convolution& convolution, RequantizationPlan epilogue,
                         const IntegerWinogradKernels& kernels, const StepContext& context)
      : WinogradRoutine(convolution, kernels.gemm.format(), DType::i32, square_tile(kernels.size),
                        context),
        kernels_(kernels),
        epilogue_(std::move(epilogue)),
        weights_(pack(context)) {
    epilogue_.claim_scratch(scratch);
  }

  void run(const RunContext& context) const override {
    epilogue_.prepare(context);
    run_tiles(context, weights_.prepare(context));
  }

 private:
  PackedWeights pack(const StepContext& context) const {
    Memory taps;
    return make_weights(context, [&](const HostView& weights, std::byte* packed, Index stride) {
      const Index count = round_up(weights.shape[0], panels_.format.lanes) * depth_;
      taps.reserve(TensorType{DType::i16, {9, count}}.bytes());
      pack_integers(panels_, weights, 1, taps.data());
      kernels_.weights({taps.as<std::int16_t>(), count},
                       {reinterpret_cast<std::int16_t*>(packed), stride}, count);
    });
  }

  bool transform_input(const RunContext& context, const InputTile& tile,
                       Matrix<void> positions) const override {
    kernels_.input({dilated(shape_.input.image<const Byte>(context, tile.first)), tile.lines,
                    tile.pixels, shape_.group_inputs, epilogue_.zero_point(context),
                    static_cast<std::int16_t*>(positions.data), positions.stride});
    return true;  // Integers are exact.
  }

  void multiply(const GemmJob& job, Matrix<void> products) const override {
    kernels_.gemm(job, {.output = {products.data, 0, products.stride}});
  }

  void transform_output(const RunContext& context, Matrix<const void> positions,
                        const OutputTile& tile) const override {
    Requantization epilogue = epilogue_.fused(context, tile.first);
    epilogue.output = dilated(epilogue.output);
    epilogue.residual = dilated(epilogue.residual);
    kernels_.output({static_cast<const std::int32_t*>(positions.data), positions.stride},
                    tile.lines_by_pixels, tile.channels, epilogue);
  }

  IntegerWinogradKernels kernels_;
  RequantizationPlan epilogue_;
  PackedWeights weights_;
};

RoutinePtr make_integer_winograd(const Convolution& convolution, const StepContext& context) {
  if (!context.step.is<IntegerConv>() || convolution.groups > 1) return nullptr;
  const GemmFormat& format = context.kernels.find(kernel::integer_gemm).format();
  if (format.input != DType::i16 || !suits_square_tiles(convolution, context) ||
      !suits_winograd(convolution, context, 2 * format.lanes)) {
    return nullptr;
  }
  RequantizationPlan epilogue(convolution, format.input, context);
  if (!epilogue.is_symmetric()) return nullptr;
  std::uint8_t best = 1;
  double least = winograd_cycles(convolution, format, context, direct_tile(convolution));
  for (const std::uint8_t size : {2, 4}) {
    const auto weights = context.kernels.find(kernel::integer_winograd_weights, {.size = size});
    if (!weights || weights.format().lanes != format.lanes ||
        epilogue.most_sum() > weights.format().most_sum) {
      continue;
    }
    const double cycles = winograd_cycles(convolution, format, context, square_tile(size));
    if (cycles >= least) continue;
    best = size;
    least = cycles;
  }
  if (best == 1) return nullptr;
  return std::make_unique<IntegerWinogradRoutine>(
      convolution, std::move(epilogue), IntegerWinogradKernels(context.kernels, best), context);
}

}  // namespace

extern constinit const ConvolutionMethod integer_winograd_method = make_integer_winograd;

}  // namespace falconet::cpu
