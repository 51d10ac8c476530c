// Winograd's method in float32.
#include "backends/cpu/kernels/winograd/kernels.h"
#include "backends/cpu/winograd/winograd.h"

namespace falconet::cpu {
namespace {

struct WinogradKernels {
  WinogradKernels(const Kernels& kernels, std::uint8_t tile_size)
      : size(tile_size),
        gemm(kernels.find(kernel::gemm_f32)),
        weights(kernels.find(kernel::winograd_weights, {.size = tile_size})),
        input(kernels.find(kernel::winograd_input, {.size = tile_size})),
        output(kernels.find(kernel::winograd_output, {.size = tile_size})),
        direct(kernels.find(kernel::winograd_direct, {.size = tile_size})) {}

  Index size;
  GemmKernel gemm;
  KernelFor<kernel::winograd_weights> weights;
  KernelFor<kernel::winograd_input> input;
  KernelFor<kernel::winograd_output> output;
  KernelFor<kernel::winograd_direct> direct;
};

class FloatWinogradRoutine final : public WinogradRoutine {
 public:
  FloatWinogradRoutine(const Convolution& convolution, const WinogradKernels& kernels,
                       const StepContext& context)
      : WinogradRoutine(convolution, kernels.gemm.format(), kernels.size, context),
        kernels_(kernels),
        epilogue_(convolution.plan_epilogue(context)),
        weights_(pack(context)) {}

  void run(const RunContext& context) const override {
    run_tiles(context, weights_.prepare(context));
  }

 private:
  PackedWeights pack(const StepContext& context) const {
    Memory taps;
    return make_weights(context, [&](const HostView& weights, std::byte* packed, Index stride) {
      const Index count = round_up(weights.shape[0], panels_.format.lanes) * depth_;
      taps.reserve(TensorType{DType::f32, {9, count}}.bytes());
      panels_.pack(CopyKernels(context.kernels), weights, taps.as<float>());
      kernels_.weights({taps.as<float>(), count, reinterpret_cast<float*>(packed), stride});
    });
  }

  WinogradPatch patch_of(const RunContext& context, const InputTile& tile) const {
    return {dilated(shape_.input.image<const float>(context, tile.first)), tile.lines, tile.pixels,
            depth_};
  }

  Epilogue epilogue_for(const RunContext& context, const OutputTile& tile) const {
    Epilogue epilogue = epilogue_.fused(context, tile.first);
    epilogue.output = dilated(epilogue.output);
    epilogue.residual = dilated(epilogue.residual);
    return epilogue;
  }

  bool transform_input(const RunContext& context, const InputTile& tile,
                       Matrix<void> positions) const override {
    return kernels_.input(
        {patch_of(context, tile), static_cast<float*>(positions.data), positions.stride});
  }

  void multiply(const GemmJob& job, Matrix<void> products) const override {
    kernels_.gemm(job, {.output = {static_cast<float*>(products.data), 0, products.stride}});
  }

  void transform_output(const RunContext& context, Matrix<const void> positions,
                        const OutputTile& tile) const override {
    const auto [lines, pixels] = tile.lines_by_pixels;
    kernels_.output({static_cast<const float*>(positions.data), positions.stride, lines, pixels,
                     tile.channels, epilogue_for(context, tile)});
  }

  void convolve(const RunContext& context, const InputTile& inputs, Matrix<const void> weights,
                const OutputTile& tile) const override {
    const auto [lines, pixels] = tile.lines_by_pixels;
    kernels_.direct({patch_of(context, inputs), static_cast<const float*>(weights.data),
                     weights.stride, lines, pixels, tile.channels, epilogue_for(context, tile)});
  }

  void apply_unfused(const RunContext& context, const OutputTile& tiles) const override {
    const auto [lines, pixels] = tiles.lines_by_pixels;
    if (shape_.vertical.dilation == 1 && shape_.horizontal.dilation == 1) {
      return epilogue_.apply_unfused_to_lines(context, tiles.first, lines, pixels, tiles.channels);
    }
    Position at = tiles.first;
    for (Index line = 0; line < lines; ++line, at.y += shape_.vertical.dilation) {
      epilogue_.apply_unfused(context, at, {pixels, tiles.channels}, shape_.horizontal.dilation);
    }
  }

  WinogradKernels kernels_;
  EpiloguePlan epilogue_;
  PackedWeights weights_;
};

RoutinePtr make_float_winograd(const Convolution& convolution, const StepContext& context) {
  if (!context.step.is<Conv>() || is_exact(context.step.primitive)) return nullptr;
  if (convolution.groups > 1 && convolution.group_inputs < least_winograd_group(context.kernels)) {
    return nullptr;
  }
  const GemmFormat& format = context.kernels.find(kernel::gemm_f32).format();
  if (!suits_winograd(convolution, context, format.lanes)) return nullptr;
  std::uint8_t best = 1;
  double least =
      winograd_cycles(convolution, direct_gemm(convolution, context).format(), context, 1);
  for (const std::uint8_t size : {2, 4, 6}) {
    // The transforms read the GEMM's panels, so their vectors must be of one width.
    const auto weights = context.kernels.find(kernel::winograd_weights, {.size = size});
    if (!weights || weights.format().lanes != format.lanes) continue;
    const double cycles = winograd_cycles(convolution, format, context, size);
    if (cycles >= least) continue;
    best = size;
    least = cycles;
  }
  if (best == 1) return nullptr;
  return std::make_unique<FloatWinogradRoutine>(convolution, WinogradKernels(context.kernels, best),
                                                context);
}

}  // namespace

extern constinit const ConvolutionMethod float_winograd_method = make_float_winograd;

}  // namespace falconet::cpu
