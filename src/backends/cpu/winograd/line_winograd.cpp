// Winograd's method along one axis, for the filters that square tiles do not take: those of 1-D
// convolutions, with any stride and dilation, and others such as 1x7 and 5x5.
#include "backends/cpu/winograd/float_routine.h"

namespace falconet::cpu {
namespace {

// Transformed weights are larger, and slower to load. A smaller gain does not repay that.
constexpr double least_line_gain = 1.15;
// Twelve positions have ten times the rounding error of eight, which a voice's early layers magnify
// a hundredfold. Only long filters gain this much by them.
constexpr double least_long_tile_gain = 1.3;
// Fewer outputs than two tiles do not repay reading the transformed weights.
constexpr Index least_line_outputs = 12;
// Finding a tile's inputs and outputs, which few channels do not repay. Fitted on Zen 3.
constexpr double cycles_per_tile = 320;
constexpr double cycles_per_piece = 55;

WinogradTile tile_of(const WinogradLine& line) {
  Index pieces = 0;
  line.for_each_piece([&](Index /*line*/, Index /*first*/, Index /*taps*/) { ++pieces; });
  const Index positions = line.outputs + line.piece_taps - 1;
  return {{1, line.outputs}, positions, pieces, static_cast<double>(positions) / 4};
}

class LineWinogradRoutine final : public FloatWinogradRoutine<float> {
 public:
  LineWinogradRoutine(const Convolution& convolution, const WinogradLine& line,
                      const StepContext& context)
      : FloatWinogradRoutine(convolution, tile_of(line), context), line_(line) {
    const KernelVariant variant{.size =
                                    static_cast<std::uint8_t>(line.outputs + line.piece_taps - 1)};
    input_ = context.kernels.find(kernel::line_input, variant);
    output_ = context.kernels.find(kernel::line_output, variant);
    direct_ = context.kernels.find(kernel::line_direct, variant);
    const auto weights = context.kernels.find(kernel::line_weights, variant);
    pack(context, [&](const WinogradWeightsJob& job) { weights(line_, job); });
  }

 private:
  bool transform_input(const RunContext& context, const InputTile& tile,
                       Matrix<void> positions) const override {
    return input_(line_, input_job(context, tile, positions));
  }

  void transform_output(const RunContext& context, Matrix<const void> positions,
                        const OutputTile& tile) const override {
    output_(line_, output_job(context, positions, tile));
  }

  void convolve(const RunContext& context, const InputTile& inputs, Matrix<const void> weights,
                const OutputTile& tile) const override {
    direct_(line_, direct_job(context, inputs, weights, tile));
  }

  WinogradLine line_;
  KernelFor<kernel::line_input> input_;
  KernelFor<kernel::line_output> output_;
  KernelFor<kernel::line_direct> direct_;
};

// A filter of one column runs along the transposed image. Its taps keep their order.
Convolution along_lines(Convolution convolution) {
  if (convolution.horizontal.taps > 1) return convolution;
  std::swap(convolution.vertical, convolution.horizontal);
  std::swap(convolution.height, convolution.width);
  std::swap(convolution.input.line_stride, convolution.input.pixel_stride);
  for (ImageOperand& operand : convolution.epilogue_operands)
    std::swap(operand.line_stride, operand.pixel_stride);
  return convolution;
}

// The text encoders of voices convolve in their feed-forward layers, and the rest of the model
// magnifies a rounding error there several hundred times. Such layers widen or narrow fourfold.
bool is_feed_forward(const Convolution& convolution) {
  constexpr Index least_hidden_size = 128;
  const auto [narrow, wide] = std::minmax(convolution.group_inputs, convolution.group_outputs);
  return convolution.vertical.taps == 1 && narrow >= least_hidden_size && wide >= 4 * narrow;
}

// The line whose arithmetic takes the fewest cycles, if they are under `least`. A tile's overhead
// has no say here, or short filters too would take long tiles, and their rounding errors.
std::optional<WinogradLine> choose_line(const Convolution& convolution, const GemmFormat& format,
                                        const StepContext& context, double least) {
  const auto& [vertical, horizontal] = std::pair(convolution.vertical, convolution.horizontal);
  const Index phase_taps = divide_up(horizontal.taps, horizontal.stride);
  std::optional<WinogradLine> best;
  for (const std::uint8_t positions : {8, 12}) {
    if (best) least /= least_long_tile_gain;
    const auto weights = context.kernels.find(kernel::line_weights, {.size = positions});
    if (!weights || weights.format().lanes != format.lanes) continue;
    for (Index taps = 2; taps < positions && taps <= phase_taps; ++taps) {
      const WinogradLine line{vertical.taps, horizontal.taps, horizontal.stride, taps,
                              positions + 1 - taps};
      const double cycles = winograd_cycles(convolution, format, context, tile_of(line));
      if (cycles >= least) continue;
      best = line;
      least = cycles;
    }
  }
  return best;
}

RoutinePtr make_line_winograd(const Convolution& given, const StepContext& context) {
  const GemmFormat& format = context.kernels.find(kernel::gemm<float>).format();
  const bool is_short = given.filter.role == PackedAs::operand && given.width < least_line_outputs;
  if (is_short || is_feed_forward(given) ||
      !has_winograd_lines(given.vertical.taps, given.horizontal.taps, given.horizontal.stride) ||
      !suits_float_winograd(given, format, context)) {
    return nullptr;
  }

  const Convolution convolution = along_lines(given);
  const double direct = winograd_cycles(convolution, direct_gemm(convolution, context).format(),
                                        context, direct_tile(convolution));
  const std::optional line = choose_line(convolution, format, context, direct / least_line_gain);
  if (!line) return nullptr;
  WinogradTile tile = tile_of(*line);
  tile.overhead = cycles_per_tile + cycles_per_piece * static_cast<double>(tile.pieces);
  if (winograd_cycles(convolution, format, context, tile) >= direct) return nullptr;
  return std::make_unique<LineWinogradRoutine>(convolution, *line, context);
}

}  // namespace

extern constinit const ConvolutionMethod line_winograd_method = make_line_winograd;

}  // namespace falconet::cpu
