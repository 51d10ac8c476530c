// Direct convolution of floats.
#include <cstring>

#include "backends/cpu/products/direct.h"

namespace falconet::cpu {
namespace {

// A deeper panel is used a slice at a time. A slice stays in the first-level cache, and the next
// one is fetched meanwhile.
constexpr Index most_panel_bytes = 40 << 10;
constexpr Index slice_bytes = 32 << 10;
// So few pixels use each weight in one tile only.
constexpr Index few_pixels = 8;

class FloatDirectRoutine final : public DirectRoutine {
 public:
  FloatDirectRoutine(const Convolution& convolution, const GemmKernel& gemm,
                     const StepContext& context)
      : DirectRoutine(convolution, gemm.format, context),
        gemm_(gemm),
        results_(convolution.results(context)),
        filter_(make_filter(context, [this, &vectors = context.kernels.vectors](
                                         const HostView& weights, std::byte* packed) {
          if (gemm_.format.stage != nullptr) return pack_halves(weights, packed);
          auto* floats = reinterpret_cast<float*>(packed);
          if (gemm_.format.lane_depth == 1) return panels_.pack(vectors, weights, floats);
          pack_lanes(weights, floats);
        })) {
    revisits_results_ = results_.needs_completing();
    padding_adds_nothing_ = true;
    scratch.shared = filter_.scratch_bytes();
  }

  void run(const RunContext& context) const override {
    run_bands(context, filter_.prepare(context));
  }

  void prefetch() const override {
    filter_.prefetch();
    results_.prefetch();
  }

 private:
  void pack_lanes(const HostView& weights, float* packed) const {
    const auto read = [data = weights.data](Index offset) {
      return read_unaligned<float>(data + offset * Index{sizeof(float)});
    };
    panels_.pack_lanes(weights, segment_taps_, read, packed);
  }

  // A panel is arranged in float32, and then rounded like the inputs.
  void pack_halves(const HostView& weights, std::byte* packed) const {
    const Memory panel(TensorType{DType::f32, {depth(), panels_.width()}}.bytes());
    for (Index first = 0; first < weights.shape[0]; first += panels_.width()) {
      const HostView some =
          weights.part(0, first, std::min(panels_.width(), weights.shape[0] - first));
      pack_lanes(some, panel.as<float>());
      const Index count = round_up(some.shape[0], gemm_.format.lanes) * depth();
      gemm_.format.stage({{panel.data(), count},
                          packed + first * depth() * bytes_of(gemm_.format.weights),
                          {1, count}});
    }
  }

  void multiply(const RunContext& context, const GemmJob& job, const Position& at,
                int /*thread*/) const override {
    Finish finish = results_.finish(context, at);
    finish.output_is_cold = true;
    if (slices_ == 1) {
      gemm_.run(job, finish);
    } else {
      for (Index column = 0; column < job.columns; column += panels_.width()) {
        multiply_in_slices(job, finish, column);
      }
    }
    results_.complete(context, at, {job.pixels, job.columns});
  }

  // Each slice's sums are rounded apart, so nothing that varies with the threads may have a say.
  Index slice_count() const {
    const bool may_skip_taps = shape_.down.dilation > 1;
    const bool may_end_within_step = shape_.group_inputs % gemm_.format.step_depth != 0;
    if (may_skip_taps || may_end_within_step || shape_.height * shape_.width <= few_pixels)
      return 1;
    const Index width = Panels(gemm_.format, panels_.columns).width();  // As on one thread.
    const Index panel_bytes = depth() * width * bytes_of(gemm_.format.weights);
    return panel_bytes > most_panel_bytes ? divide_up(panel_bytes, slice_bytes) : 1;
  }

  // Takes the panel at `column` through all pixels a slice of its depth at a time. A slice is
  // several segments or a part of one, and has the sums so far as its residual.
  void multiply_in_slices(const GemmJob& whole, Finish finish, Index column) const {
    const GemmFormat& format = gemm_.format;
    const Index runs = std::min(slices_, whole.segments);
    const Index steps = whole.segment_depth / format.step_depth;
    const Index cuts = std::min(divide_up(slices_, runs), steps);
    GemmJob job = whole;
    job.columns = std::min(panels_.width(), whole.columns - column);
    if (job.upcoming != nullptr) {
      job.upcoming += column / panels_.width() * job.upcoming_bytes_per_panel;
      job.upcoming_bytes_per_panel /= runs * cuts;
    }
    const Index row_bytes = round_up(job.columns, format.lanes) * bytes_of(format.weights);
    const auto* weights =
        static_cast<const std::byte*>(whole.weights) + column * depth() * bytes_of(format.weights);
    finish.output.data += column;
    finish.bias += column;
    if (finish.residual.data != nullptr) finish.residual.data += column;
    const bool clamps = finish.clamps;

    for (Index slice = 0; slice < runs * cuts; ++slice) {
      const Range segments = even_part(whole.segments, runs, slice / cuts);
      const Range part = even_part(steps, cuts, slice % cuts);
      job.input.data = static_cast<const std::byte*>(whole.input.data) +
                       part.begin * format.step_depth * bytes_of(format.input);
      job.segment_offsets = whole.segment_offsets + segments.begin;
      job.segments = segments.size();
      job.segment_depth = part.size() * format.step_depth;
      job.weights = weights;
      finish.clamps = clamps && slice == runs * cuts - 1;
      gemm_.run(job, finish);
      job.upcoming += job.upcoming_bytes_per_panel;
      weights += job.segments * job.segment_depth * row_bytes;
      finish = {.output = finish.output,
                .residual = {finish.output.data, 0, finish.output.pixel_stride},
                .lowest = finish.lowest,
                .highest = finish.highest};
    }
  }

  void pad(const RunContext& /*context*/, std::byte* inputs, Index count) const override {
    std::memset(inputs, 0, static_cast<std::size_t>(count) * size_of(gemm_.format.input));
  }

  const GemmKernel& gemm_;
  Results results_;
  Filter filter_;
  Index slices_ = slice_count();
};

// Pairs gain where they save a sixth of the vectors, or make a tile wider than one. An odd number
// of inputs has to be copied, which only a picture's few planes are anyway.
bool suits_pairs(const Convolution& convolution, const GemmFormat& paired) {
  const Index vectors = divide_up(convolution.group_outputs, paired.lanes);
  const bool is_picture = convolution.groups == 1 && convolution.group_inputs <= 3 &&
                          convolution.across.taps > 1 && convolution.across.dilation == 1;
  return (vectors <= 3 || vectors == 5) && (convolution.group_inputs % 2 == 0 || is_picture);
}

}  // namespace

// Narrow layers stay in float32: they would gain little, and among them are the first one and
// those that give a box's coordinates.
const GemmKernel& direct_gemm(const Convolution& convolution, const StepContext& context) {
  constexpr Index least_channels = 8;
  const GemmKernel* half = context.half_gemm;
  const GemmKernel& gemm = context.kernels.products.gemm;
  const GemmKernel& paired = context.kernels.products.paired_gemm;
  if (!context.program.constant(context.step.inputs[1])) return gemm;
  const bool suits_halves =
      half != nullptr && convolution.input.channel_stride == 1 &&
      convolution.group_inputs % half->format.step_depth == 0 &&
      std::min(convolution.group_inputs, convolution.group_outputs) >= least_channels;
  if (suits_halves) return *half;
  return paired.run != nullptr && suits_pairs(convolution, paired.format) ? paired : gemm;
}

RoutinePtr make_direct(const Convolution& convolution, const StepContext& context) {
  return std::make_unique<FloatDirectRoutine>(convolution, direct_gemm(convolution, context),
                                              context);
}

}  // namespace falconet::cpu
