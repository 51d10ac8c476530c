// Dense and grouped integer products, directly or by Winograd's method.
#include "backends/cpu/integers/products.h"

#include "backends/cpu/integers/results.h"
#include "backends/cpu/products/direct.h"
#include "backends/cpu/products/winograd.h"

namespace falconet::cpu {
namespace {

void pack_integers(const Panels& panels, const HostView& weights, Index segment_taps,
                   std::byte* packed) {
  const SignedWeights read(weights);
  if (panels.format.weights == DType::i16) {
    panels.pack_lanes(weights, segment_taps, read, reinterpret_cast<std::int16_t*>(packed));
  } else {
    panels.pack_lanes(weights, segment_taps, read, reinterpret_cast<std::int8_t*>(packed));
  }
}

class IntegerDirectRoutine final : public DirectRoutine {
 public:
  IntegerDirectRoutine(const Convolution& convolution, IntegerResults results,
                       const StepContext& context)
      : DirectRoutine(convolution, context.kernels.integers->format, context),
        kernels_(*context.kernels.integers),
        results_(std::move(results)),
        filter_(make_filter(context, [this](const HostView& weights, std::byte* packed) {
          pack_integers(panels_, weights, segment_taps_, packed);
        })) {
    results_.claim_scratch(scratch);
    if (results_.is_symmetric()) return;
    terms_offset_ = append_to(scratch.per_thread, TensorType{DType::i32, {band_pixels()}}.bytes());
    std::byte one{1};
    const Shape shape = {1, shape_.group_inputs, shape_.down.taps, shape_.across.taps};
    ones_ = Memory(TensorType{kernels_.format.weights, {kernels_.format.lanes, depth()}}.bytes());
    pack_integers(Panels(kernels_.format, 1), {&one, DType::i8, shape, {0, 0, 0, 0}}, segment_taps_,
                  ones_.data());
  }

  void run(const RunContext& context) const override {
    results_.prepare(context);
    run_bands(context, filter_.prepare(context));
  }

 private:
  void multiply(const RunContext& context, const GemmJob& job, const Position& at,
                int thread) const override {
    IntegerFinish finish = results_.finish(context, at);
    if (ones_.size() > 0) {
      auto* terms =
          reinterpret_cast<std::int32_t*>(context.scratch_of<std::byte>(thread) + terms_offset_);
      GemmJob summing = job;
      summing.weights = ones_.data();
      summing.panel_vectors = summing.columns = 1;
      kernels_.gemm(summing, {.output = {terms, 0, 1}});
      finish.pixel_terms = terms;
    }
    kernels_.gemm(job, finish);
  }

  void pad(const RunContext& context, std::byte* inputs, Index count) const override {
    results_.pad(context, inputs, count);
  }

  const IntegerKernels& kernels_;
  IntegerResults results_;
  Filter filter_;
  // Weights with zero points need the sum of each pixel's inputs, which a column of ones gives.
  Memory ones_;
  std::size_t terms_offset_ = 0;
};

class IntegerWinogradRoutine final : public WinogradRoutine {
 public:
  IntegerWinogradRoutine(const Convolution& convolution, IntegerResults results,
                         const IntegerWinogradKernels& method, const StepContext& context)
      : WinogradRoutine(convolution, context.kernels.integers->format, method.size, context),
        kernels_(*context.kernels.integers),
        method_(method),
        results_(std::move(results)),
        filter_(pack(context)) {
    results_.claim_scratch(scratch);
  }

  void run(const RunContext& context) const override {
    results_.prepare(context);
    run_tiles(context, filter_.prepare(context));
  }

 private:
  Filter pack(const StepContext& context) const {
    Memory taps;
    return make_filter(context, [&](const HostView& weights, std::byte* packed, Index stride) {
      const Index count = round_up(weights.shape[0], kernels_.format.lanes) * depth_;
      taps.reserve(TensorType{DType::i16, {9, count}}.bytes());
      pack_integers(panels_, weights, 1, taps.data());
      method_.weights({taps.as<std::int16_t>(), count},
                      {reinterpret_cast<std::int16_t*>(packed), stride}, count);
    });
  }

  bool transform_input(const RunContext& context, const InputTile& tile,
                       Matrix<void> positions) const override {
    method_.input({dilated(shape_.input.image<const Byte>(context, tile.first)), tile.lines,
                   tile.pixels, shape_.group_inputs, results_.zero_point(context),
                   static_cast<std::int16_t*>(positions.data), positions.stride});
    return true;  // Integers are exact.
  }

  void multiply(const GemmJob& job, Matrix<void> products) const override {
    kernels_.gemm(job, {.output = {products.data, 0, products.stride}});
  }

  void transform_output(const RunContext& context, Matrix<const void> positions,
                        const OutputTile& tile) const override {
    IntegerFinish finish = results_.finish(context, tile.first);
    finish.output = dilated(finish.output);
    finish.residual = dilated(finish.residual);
    method_.output({static_cast<const std::int32_t*>(positions.data), positions.stride},
                   tile.lines_by_pixels, tile.channels, finish);
  }

  const IntegerKernels& kernels_;
  IntegerWinogradKernels method_;
  IntegerResults results_;
  Filter filter_;
};

const IntegerWinogradKernels* choose_winograd(const Convolution& convolution,
                                              const IntegerResults& results,
                                              const StepContext& context) {
  const IntegerKernels& kernels = *context.kernels.integers;
  if (convolution.groups > 1 || !suits_winograd(convolution, context, 2 * kernels.format.lanes) ||
      !results.is_symmetric()) {
    return nullptr;
  }
  const IntegerWinogradKernels* best = nullptr;
  double least = winograd_cycles(convolution, kernels.format, context, 1);
  for (const IntegerWinogradKernels& method : kernels.winograd) {
    if (method.size == 0 || results.most_sum() > method.most_sum) continue;
    const double cycles = winograd_cycles(convolution, kernels.format, context, method.size);
    if (cycles >= least) continue;
    best = &method;
    least = cycles;
  }
  return best;
}

}  // namespace

RoutinePtr make_integer_product(const Convolution& convolution, const StepContext& context) {
  IntegerResults results(convolution, context);
  if (const IntegerWinogradKernels* method = choose_winograd(convolution, results, context)) {
    return std::make_unique<IntegerWinogradRoutine>(convolution, std::move(results), *method,
                                                    context);
  }
  return std::make_unique<IntegerDirectRoutine>(convolution, std::move(results), context);
}

}  // namespace falconet::cpu
