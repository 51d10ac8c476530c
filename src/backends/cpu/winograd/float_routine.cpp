#include "backends/cpu/winograd/float_routine.h"

namespace falconet::cpu {

bool suits_float_winograd(const Convolution& convolution, const StepContext& context) {
  return context.step.is<Conv>() && !is_exact(context.step.primitive) &&
         (convolution.groups == 1 ||
          convolution.group_inputs >= least_winograd_group(context.kernels)) &&
         suits_winograd(convolution, context,
                        context.kernels.find(kernel::gemm_f32).format().lanes);
}

FloatWinogradRoutine::FloatWinogradRoutine(const Convolution& convolution, const WinogradTile& tile,
                                           const StepContext& context)
    : WinogradRoutine(convolution, context.kernels.find(kernel::gemm_f32).format(), tile, context),
      gemm_(context.kernels.find(kernel::gemm_f32)),
      epilogue_(convolution.plan_epilogue(context)) {}

void FloatWinogradRoutine::pack(const StepContext& context,
                                FunctionRef<void(const WinogradWeightsJob&)> transform) {
  Memory taps;
  weights_.emplace(
      make_weights(context, [&](const HostView& weights, std::byte* packed, Index stride) {
        const Index count = round_up(weights.shape[0], panels_.format.lanes) * shape_.group_inputs;
        taps.reserve(TensorType{DType::f32, {shape_.taps(), count}}.bytes());
        panels_.pack(CopyKernels(context.kernels), weights, taps.as<float>());
        transform({taps.as<float>(), count, reinterpret_cast<float*>(packed), stride});
      }));
}

WinogradInputJob FloatWinogradRoutine::input_job(const RunContext& context, const InputTile& tile,
                                                 Matrix<void> positions) const {
  return {patch_of(context, tile), static_cast<float*>(positions.data), positions.stride};
}

WinogradOutputJob FloatWinogradRoutine::output_job(const RunContext& context,
                                                   Matrix<const void> positions,
                                                   const OutputTile& tile) const {
  const auto [lines, pixels] = tile.lines_by_pixels;
  return {static_cast<const float*>(positions.data),
          positions.stride,
          lines,
          pixels,
          tile.channels,
          epilogue_for(context, tile)};
}

WinogradDirectJob FloatWinogradRoutine::direct_job(const RunContext& context,
                                                   const InputTile& inputs,
                                                   Matrix<const void> weights,
                                                   const OutputTile& tile) const {
  const auto [lines, pixels] = tile.lines_by_pixels;
  return {patch_of(context, inputs),
          static_cast<const float*>(weights.data),
          weights.stride,
          lines,
          pixels,
          tile.channels,
          epilogue_for(context, tile)};
}

void FloatWinogradRoutine::multiply(const GemmJob& job, Matrix<void> products) const {
  gemm_(job, {.output = {static_cast<float*>(products.data), 0, products.stride}});
}

void FloatWinogradRoutine::apply_unfused(const RunContext& context, const OutputTile& tiles,
                                         Index dilation) const {
  const auto [lines, pixels] = tiles.lines_by_pixels;
  if (shape_.vertical.dilation == 1 && dilation == 1) {
    return epilogue_.apply_unfused_to_lines(context, tiles.first, lines, pixels, tiles.channels);
  }
  Position at = tiles.first;
  for (Index line = 0; line < lines; ++line, at.y += shape_.vertical.dilation) {
    epilogue_.apply_unfused(context, at, {pixels, tiles.channels}, dilation);
  }
}

WinogradPatch FloatWinogradRoutine::patch_of(const RunContext& context,
                                             const InputTile& tile) const {
  return {dilated(shape_.input.image<const float>(context, tile.first)), tile.lines, tile.pixels,
          shape_.group_inputs};
}

Epilogue FloatWinogradRoutine::epilogue_for(const RunContext& context,
                                            const OutputTile& tile) const {
  Epilogue epilogue = epilogue_.fused(context, tile.first);
  epilogue.output = dilated(epilogue.output);
  epilogue.residual = dilated(epilogue.residual);
  return epilogue;
}

}  // namespace falconet::cpu
