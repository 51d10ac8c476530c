// Winograd's method in float32.
#include "backends/cpu/products/winograd.h"

namespace falconet::cpu {
namespace {

class FloatWinogradRoutine final : public WinogradRoutine {
 public:
  FloatWinogradRoutine(const Convolution& convolution, const WinogradKernels& method,
                       const StepContext& context)
      : WinogradRoutine(convolution, context.kernels.products.gemm.format, method.size, context),
        gemm_(context.kernels.products.gemm),
        method_(method),
        results_(convolution.results(context)),
        filter_(pack(context)) {}

  void run(const RunContext& context) const override {
    run_tiles(context, filter_.prepare(context));
  }

 private:
  Filter pack(const StepContext& context) const {
    Memory taps;
    return make_filter(context, [&](const HostView& weights, std::byte* packed, Index stride) {
      const Index count = round_up(weights.shape[0], gemm_.format.lanes) * depth_;
      taps.reserve(TensorType{DType::f32, {9, count}}.bytes());
      panels_.pack(context.kernels.vectors, weights, taps.as<float>());
      method_.weights({taps.as<float>(), count, reinterpret_cast<float*>(packed), stride});
    });
  }

  WinogradPatch patch_of(const RunContext& context, const InputTile& tile) const {
    return {dilated(shape_.input.image<const float>(context, tile.first)), tile.lines, tile.pixels,
            depth_};
  }

  Finish finish_of(const RunContext& context, const OutputTile& tile) const {
    Finish finish = results_.finish(context, tile.first);
    finish.output = dilated(finish.output);
    finish.residual = dilated(finish.residual);
    return finish;
  }

  bool transform_input(const RunContext& context, const InputTile& tile,
                       Matrix<void> positions) const override {
    return method_.input(
        {patch_of(context, tile), static_cast<float*>(positions.data), positions.stride});
  }

  void multiply(const GemmJob& job, Matrix<void> products) const override {
    gemm_.run(job, {.output = {static_cast<float*>(products.data), 0, products.stride}});
  }

  void transform_output(const RunContext& context, Matrix<const void> positions,
                        const OutputTile& tile) const override {
    const auto [lines, pixels] = tile.lines_by_pixels;
    method_.output({static_cast<const float*>(positions.data), positions.stride, lines, pixels,
                    tile.channels, finish_of(context, tile)});
  }

  void convolve(const RunContext& context, const InputTile& inputs, Matrix<const void> weights,
                const OutputTile& tile) const override {
    const auto [lines, pixels] = tile.lines_by_pixels;
    method_.direct({patch_of(context, inputs), static_cast<const float*>(weights.data),
                    weights.stride, lines, pixels, tile.channels, finish_of(context, tile)});
  }

  void complete(const RunContext& context, const OutputTile& tiles) const override {
    const auto [lines, pixels] = tiles.lines_by_pixels;
    if (shape_.down.dilation == 1 && shape_.across.dilation == 1) {
      return results_.complete_lines(context, tiles.first, lines, pixels, tiles.channels);
    }
    Position at = tiles.first;
    for (Index line = 0; line < lines; ++line, at.y += shape_.down.dilation) {
      results_.complete(context, at, {pixels, tiles.channels}, shape_.across.dilation);
    }
  }

  const GemmKernel& gemm_;
  WinogradKernels method_;
  Results results_;
  Filter filter_;
};

}  // namespace

RoutinePtr make_winograd(const Convolution& convolution, const StepContext& context) {
  const ProductKernels& kernels = context.kernels.products;
  if (is_exact(context.step.primitive)) return nullptr;
  if (convolution.groups > 1 && convolution.group_inputs < least_winograd_group(context.kernels)) {
    return nullptr;
  }
  if (!suits_winograd(convolution, context, kernels.gemm.format.lanes)) return nullptr;
  const WinogradKernels* best = nullptr;
  double least = winograd_cycles(convolution, direct_gemm(convolution, context).format, context, 1);
  for (const WinogradKernels& method : kernels.winograd) {
    const double cycles = winograd_cycles(convolution, kernels.gemm.format, context, method.size);
    if (cycles >= least) continue;
    best = &method;
    least = cycles;
  }
  if (best == nullptr) return nullptr;
  return std::make_unique<FloatWinogradRoutine>(convolution, *best, context);
}

}  // namespace falconet::cpu
