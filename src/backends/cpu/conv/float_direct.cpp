// Direct convolution of floats.
#include <cstring>

#include "backends/cpu/conv/direct.h"

namespace falconet::cpu {
namespace {

// A larger panel is used a slice of its depth at a time (KC blocking). A slice stays in the L1
// cache, and the next one is prefetched meanwhile.
constexpr Index most_panel_bytes = 40 << 10;
constexpr Index slice_bytes = 32 << 10;
// With this few pixels, each weight is used by one tile only, and slices gain nothing.
constexpr Index few_pixels = 8;

// `T` is the type of the output.
template <typename T>
class FloatDirectRoutine final : public DirectRoutine {
 public:
  FloatDirectRoutine(const Convolution& convolution, const BasicGemmKernel<T>& gemm,
                     const StepContext& context)
      : DirectRoutine(convolution, gemm.format(), context),
        gemm_(gemm),
        epilogue_(convolution.plan_epilogue(context)),
        weights_(make_weights(context, [this](const HostView& weights, std::byte* packed) {
          if (gemm_.format().pack_input != nullptr) return pack_halves(weights, packed);
          auto* floats = reinterpret_cast<float*>(packed);
          if (gemm_.format().lane_depth == 1) return panels_.pack(copies_, weights, floats);
          pack_lanes(weights, floats);
        })) {
    has_unfused_epilogue_ = epilogue_.has_unfused_part();
    padding_adds_nothing_ = true;
    scratch.shared = weights_.scratch_bytes();
  }

  void run(const RunContext& context) const override {
    run_blocks(context, weights_.prepare(context));
  }

  void prefetch() const override {
    weights_.prefetch();
    epilogue_.prefetch();
  }

  PackedColumns columns() const {
    const GemmFormat& format = gemm_.format();
    return {weights_.shared(), format.weights,  panels_.columns,
            depth(),           panels_.width(), format.lanes};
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
      const Index count = round_up(some.shape[0], gemm_.format().lanes) * depth();
      gemm_.format().pack_input({{panel.data(), count},
                                 packed + first * depth() * bytes_of(gemm_.format().weights),
                                 {1, count}});
    }
  }

  void multiply(const RunContext& context, const GemmJob& job, const Position& at,
                int /*thread*/) const override {
    BasicEpilogue<T> epilogue = epilogue_.fused<T>(context, at);
    epilogue.prefetches_output = true;
    if (slices_ == 1) {
      gemm_(job, epilogue);
    } else {
      for (Index column = 0; column < job.columns; column += panels_.width()) {
        multiply_in_slices(job, epilogue, column);
      }
    }
    epilogue_.apply_unfused(context, at, {job.pixels, job.columns});
  }

  // Slicing changes the rounding, so the count must not depend on the number of threads.
  Index slice_count() const {
    const bool may_skip_taps = shape_.vertical.dilation > 1;
    const bool may_end_within_step = shape_.group_inputs % gemm_.format().step_depth != 0;
    if (may_skip_taps || may_end_within_step || shape_.height * shape_.width <= few_pixels ||
        gemm_.format().is_for_matrix_unit()) {
      return 1;
    }
    const Index width = Panels(gemm_.format(), panels_.columns).width();  // As on one thread.
    const Index panel_bytes = depth() * width * bytes_of(gemm_.format().weights);
    return panel_bytes > most_panel_bytes ? divide_up(panel_bytes, slice_bytes) : 1;
  }

  // Takes the panel at `column` through all pixels a slice of its depth at a time. A slice is
  // several segments or a part of one, and has the sums so far as its residual.
  void multiply_in_slices(const GemmJob& whole, BasicEpilogue<T> epilogue, Index column) const {
    const GemmFormat& format = gemm_.format();
    const Index runs = std::min(slices_, whole.segments);
    const Index steps = whole.segment_depth / format.step_depth;
    const Index cuts = std::min(divide_up(slices_, runs), steps);
    GemmJob job = whole;
    job.columns = std::min(panels_.width(), whole.columns - column);
    if (job.prefetch != nullptr) {
      job.prefetch += column / panels_.width() * job.prefetch_bytes_per_panel;
      job.prefetch_bytes_per_panel /= runs * cuts;
    }
    const Index row_bytes = round_up(job.columns, format.lanes) * bytes_of(format.weights);
    const auto* weights =
        static_cast<const std::byte*>(whole.weights) + column * depth() * bytes_of(format.weights);
    epilogue.output.data += column;
    epilogue.bias += column;
    if (epilogue.residual.data != nullptr) epilogue.residual.data += column;
    const bool clamps = epilogue.clamps;

    for (Index slice = 0; slice < runs * cuts; ++slice) {
      const Range segments = even_part(whole.segments, runs, slice / cuts);
      const Range part = even_part(steps, cuts, slice % cuts);
      job.input.data = static_cast<const std::byte*>(whole.input.data) +
                       part.begin * format.step_depth * bytes_of(format.input);
      job.segment_offsets = whole.segment_offsets + segments.begin;
      job.segments = segments.size();
      job.segment_depth = part.size() * format.step_depth;
      job.weights = weights;
      epilogue.clamps = clamps && slice == runs * cuts - 1;
      gemm_(job, epilogue);
      job.prefetch += job.prefetch_bytes_per_panel;
      weights += job.segments * job.segment_depth * row_bytes;
      epilogue = {.output = epilogue.output,
                  .residual = {epilogue.output.data, 0, epilogue.output.pixel_stride},
                  .lowest = epilogue.lowest,
                  .highest = epilogue.highest};
    }
  }

  void pad(const RunContext& /*context*/, std::byte* inputs, Index count) const override {
    std::memset(inputs, 0, static_cast<std::size_t>(count) * size_of(gemm_.format().input));
  }

  BasicGemmKernel<T> gemm_;
  EpiloguePlan epilogue_;
  PackedWeights weights_;
  Index slices_ = slice_count();
};

// The paired kernel gains where it saves a sixth of the vectors, or makes a tile wider than one. An
// odd number of inputs has to be packed, which only a picture's few planes are anyway.
bool suits_pairs(const Convolution& convolution, const GemmFormat& paired) {
  const Index vectors = divide_up(convolution.group_outputs, paired.lanes);
  const bool is_picture = convolution.groups == 1 && convolution.group_inputs <= 3 &&
                          convolution.horizontal.taps > 1 && convolution.horizontal.dilation == 1;
  return (vectors <= 3 || vectors == 5) && (convolution.group_inputs % 2 == 0 || is_picture);
}

}  // namespace

// Narrow layers stay in float32: they would gain little, and among them are those that give a box's
// coordinates.
bool suits_half_gemm(Index group_inputs, Index group_outputs, const StepContext& context) {
  constexpr Index least_channels = 8;
  return context.half_gemm && group_inputs % context.half_gemm.format().step_depth == 0 &&
         std::min(group_inputs, group_outputs) >= least_channels;
}

GemmKernel direct_gemm(const Convolution& convolution, const StepContext& context) {
  const GemmKernel gemm = context.kernels.find(kernel::gemm<float>);
  const GemmKernel paired = context.kernels.find(kernel::gemm_f32_paired);
  if (!context.program.constant(context.step.inputs[1])) return gemm;
  if (convolution.input.channel_stride == 1 &&
      suits_half_gemm(convolution.group_inputs, convolution.group_outputs, context)) {
    return context.half_gemm;
  }
  return paired && suits_pairs(convolution, paired.format()) ? paired : gemm;
}

RoutinePtr make_direct(const Convolution& convolution, const StepContext& context) {
  if (feature::halves.is_built && convolution.output_dtype() == DType::f16) {
    return std::make_unique<FloatDirectRoutine<Float16>>(
        convolution, context.kernels.find(kernel::gemm<Float16>), context);
  }
  return std::make_unique<FloatDirectRoutine<float>>(convolution, direct_gemm(convolution, context),
                                                     context);
}

std::optional<PackedColumns> direct_weights(const Convolution& matmul, const StepContext& context) {
  const GemmKernel gemm = direct_gemm(matmul, context);
  if (gemm.format().lane_depth != 1) return std::nullopt;
  return FloatDirectRoutine<float>(matmul, gemm, context).columns();
}

}  // namespace falconet::cpu
