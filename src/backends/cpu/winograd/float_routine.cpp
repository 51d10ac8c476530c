#include "backends/cpu/winograd/float_routine.h"

namespace falconet::cpu {

bool suits_float_winograd(const Convolution& convolution, const GemmFormat& format,
                          const StepContext& context) {
  return context.step.is<Conv>() && !is_exact(context.step.primitive) &&
         convolution.is_in(format.input) &&
         (convolution.groups == 1 ||
          convolution.group_inputs >= least_winograd_group(context.kernels)) &&
         suits_winograd(convolution, context, format.lanes);
}

template <typename T>
FloatWinogradRoutine<T>::FloatWinogradRoutine(const Convolution& convolution,
                                              const WinogradTile& tile, const StepContext& context)
    : WinogradRoutine(convolution, context.kernels.find(kernel::gemm<T>).format(), dtype_of<T>(),
                      tile, context),
      gemm_(context.kernels.find(kernel::gemm<T>)),
      epilogue_(convolution.plan_epilogue(context)) {}

template <typename T>
void FloatWinogradRoutine<T>::pack(const StepContext& context,
                                   FunctionRef<void(const WinogradWeightsJob&)> transform) {
  Memory taps;
  weights_.emplace(
      make_weights(context, [&](const HostView& weights, std::byte* packed, Index stride) {
        const Index count = round_up(weights.shape[0], panels_.format.lanes) * shape_.group_inputs;
        taps.reserve(TensorType{DType::f32, {shape_.taps(), count}}.bytes());
        panels_.pack(CopyKernels(context.kernels), weights, taps.as<float>());
        if constexpr (std::is_same_v<T, float>) {
          transform({taps.as<float>(), count, reinterpret_cast<float*>(packed), stride});
        } else {
          const Memory floats(TensorType{DType::f32, {positions_, count}}.bytes());
          transform({taps.as<float>(), count, floats.as<float>(), count});
          for (Index position = 0; position < positions_; ++position) {
            panels_.format.pack_input({{floats.as<float>() + position * count, count},
                                       reinterpret_cast<T*>(packed) + position * stride,
                                       {1, count}});
          }
        }
      }));
}

template <typename T>
WinogradInputJob<T> FloatWinogradRoutine<T>::input_job(const RunContext& context,
                                                       const InputTile& tile,
                                                       Matrix<void> positions) const {
  return {patch_of(context, tile), static_cast<T*>(positions.data), positions.stride};
}

template <typename T>
WinogradOutputJob<T> FloatWinogradRoutine<T>::output_job(const RunContext& context,
                                                         Matrix<const void> positions,
                                                         const OutputTile& tile) const {
  const auto [lines, pixels] = tile.lines_by_pixels;
  return {static_cast<const T*>(positions.data),
          positions.stride,
          lines,
          pixels,
          tile.channels,
          epilogue_for(context, tile)};
}

template <typename T>
WinogradDirectJob<T> FloatWinogradRoutine<T>::direct_job(const RunContext& context,
                                                         const InputTile& inputs,
                                                         Matrix<const void> weights,
                                                         const OutputTile& tile) const {
  const auto [lines, pixels] = tile.lines_by_pixels;
  return {patch_of(context, inputs),
          static_cast<const T*>(weights.data),
          weights.stride,
          lines,
          pixels,
          tile.channels,
          epilogue_for(context, tile)};
}

template <typename T>
void FloatWinogradRoutine<T>::multiply(const GemmJob& job, Matrix<void> products) const {
  gemm_(job, {.output = {static_cast<T*>(products.data), 0, products.stride}});
}

template <typename T>
void FloatWinogradRoutine<T>::apply_unfused(const RunContext& context, const OutputTile& tiles,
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

template <typename T>
WinogradPatch<T> FloatWinogradRoutine<T>::patch_of(const RunContext& context,
                                                   const InputTile& tile) const {
  return {dilated(shape_.input.image<const T>(context, tile.first)), tile.lines, tile.pixels,
          shape_.group_inputs};
}

template <typename T>
BasicEpilogue<T> FloatWinogradRoutine<T>::epilogue_for(const RunContext& context,
                                                       const OutputTile& tile) const {
  BasicEpilogue<T> epilogue = epilogue_.fused<T>(context, tile.first);
  epilogue.output = dilated(epilogue.output);
  epilogue.residual = dilated(epilogue.residual);
  return epilogue;
}

template class FloatWinogradRoutine<float>;
template class FloatWinogradRoutine<Float16>;

}  // namespace falconet::cpu
