// Convolution that is depthwise or in narrow groups, a few lines to a task.
#include <algorithm>

#include "backends/cpu/conv/convolution.h"
#include "backends/cpu/kernels/conv/kernels.h"
#include "backends/cpu/parallel_loop.h"
#include "core/element.h"
#include "core/fail.h"

namespace falconet::cpu {
namespace {

// The general kernel goes down a job's lines once for each block of columns. More lines repay
// starting a block, and fewer keep the inputs that neighbouring blocks share in the cache.
constexpr Index most_job_lines = 14;
constexpr Index least_job_lines = 4;

// Along an axis with a stride of one, outputs that lie a dilation apart read inputs that do too.
// Each such phase is a window without dilation, whose outputs share their loads.
Index phase_count(const SpatialAxis& axis) {
  return axis.stride == 1 && axis.taps > 1 ? axis.dilation : 1;
}

struct DilationPhase {
  // Of the outputs `first`, `first + step` and so on.
  DilationPhase(const SpatialAxis& whole, Index first) : step(phase_count(whole)), axis(whole) {
    if (step == 1) return;
    const Index start = divide_down(first - whole.pad, step);
    first_input = first - whole.pad - start * step;
    axis = {.input_size = divide_up(std::max<Index>(whole.input_size - first_input, 0), step),
            .taps = whole.taps,
            .pad = -start};
  }

  Index step;
  Index first_input = 0;
  SpatialAxis axis;
};

std::vector<TapRun> find_runs(const SpatialAxis& horizontal, Index longest) {
  const Index sets =
      horizontal.dilation == 1 ? std::min(horizontal.stride, horizontal.taps) : horizontal.taps;
  std::vector<TapRun> runs;
  for (Index set = 0; set < sets; ++set) {
    const Index taps = divide_up(horizontal.taps - set, sets);
    const Index parts = divide_up(taps, longest);
    for (Index part = 0; part < parts; ++part) {
      const Range some = even_part(taps, parts, part);
      runs.push_back({set * horizontal.dilation + some.begin * horizontal.stride, some.size()});
    }
  }
  return runs;
}

template <typename T>
Image<T> decimated(Image<T> image, Index first_line, Index line_step, Index first_pixel,
                   Index pixel_step) {
  return {image.data + first_line * image.line_stride + first_pixel * image.pixel_stride,
          image.line_stride * line_step, image.pixel_stride * pixel_step};
}

template <typename T>
DepthwiseKernel<T> choose_kernel(const Convolution& convolution, const Kernels& kernels) {
  if (convolution.group_inputs == 1) return kernels.find(kernel::depthwise<T>);
  const auto narrow = kernels.find(kernel::narrow_groups<T>);
  return convolution.group_inputs < narrow.format().lanes ? narrow
                                                          : kernels.find(kernel::vector_groups<T>);
}

template <typename T>
class DepthwiseRoutine final : public Routine {
 public:
  DepthwiseRoutine(const Convolution& convolution, const StepContext& context)
      : shape_(convolution),
        kernel_(choose_kernel<T>(convolution, context.kernels)),
        epilogue_(convolution.plan_epilogue(context)),
        channels_(shape_.groups * shape_.group_inputs),
        lanes_(kernel_.format().lanes),
        horizontal_(DilationPhase(shape_.horizontal, 0).axis),
        runs_(find_runs(horizontal_, longest_tap_run(is_grouped(), channels_ < lanes_))),
        weights_(
            context, shape_.filter,
            message("depthwise in {} by stride {} and dilation {}", dtype_of<T>(),
                    horizontal_.stride, horizontal_.dilation),
            round_up(channels_, lanes_) * shape_.group_inputs * shape_.taps() * Index{sizeof(T)},
            [this](const HostView& weights, std::byte* packed) { pack(weights, packed); }) {
    kernel = is_grouped() ? "narrow groups" : "depthwise";
    scratch.shared = weights_.scratch_bytes();
    scratch.per_thread = runs_.size() * sizeof(std::uint32_t);
    const Index line_elements = shape_.width * channels_;
    const double cycles = static_cast<double>(shape_.samples() * shape_.height * line_elements) *
                          static_cast<double>(shape_.group_inputs * shape_.taps()) /
                          static_cast<double>(lanes_);
    lines_ = {shape_.samples(), shape_.height, 1, task_count(cycles, context.threads())};
    const Index pixels =
        shape_.height * shape_.width + shape_.vertical.input_size * shape_.horizontal.input_size;
    const auto cache = static_cast<Index>(context.cache_bytes);
    prefetches_ =
        shape_.samples() * pixels * channels_ * Index{sizeof(T)} > cache * context.threads();
    if (epilogue_.has_unfused_part()) {  // It should find the results in the cache.
      const Index fitting = cache / 8 / (line_elements * Index{sizeof(T)});
      job_lines_ = std::clamp(fitting, least_job_lines, most_job_lines);
    }
  }

  void run(const RunContext& context) const override {
    const auto* weights = reinterpret_cast<const T*>(weights_.prepare(context));
    lines_.run(context, [&](Index sample, Range lines, int thread) {
      DepthwiseJob<T> job{.window = {.input = shape_.input.image<const T>(context, {sample}),
                                     .channels = channels_},
                          .runs = runs_,
                          .inside = context.scratch_of<std::uint32_t>(thread),
                          .weights = weights,
                          .epilogue = epilogue_.fused<T>(context, {sample}),
                          .group_channels = shape_.group_inputs,
                          .prefetches = prefetches_};
      const Index parts =
          divide_up(divide_up(lines.size(), phase_count(shape_.vertical)), job_lines_);
      for (Index part = 0; part < parts; ++part) {
        const Range some = even_part(lines.size(), parts, part);
        run_phases(job, {lines.begin + some.begin, lines.begin + some.end});
        epilogue_.apply_unfused_to_lines(context, {sample, lines.begin + some.begin}, some.size(),
                                         shape_.width, channels_);
      }
    });
  }

  void prefetch() const override {
    weights_.prefetch();
    epilogue_.prefetch();
  }

 private:
  bool is_grouped() const { return shape_.group_inputs > 1; }

  void run_phases(const DepthwiseJob<T>& whole, Range lines) const {
    DepthwiseJob<T> job = whole;
    for (Index line = 0; line < std::min(phase_count(shape_.vertical), lines.size()); ++line) {
      const Index y = (lines.begin + line) % phase_count(shape_.vertical);
      const DilationPhase vertical(shape_.vertical, y);
      job.window.vertical = vertical.axis;
      job.window.lines = {(lines.begin + line) / vertical.step,
                          divide_up(lines.end - y, vertical.step)};
      for (Index x = 0; x < std::min(phase_count(shape_.horizontal), shape_.width); ++x) {
        const DilationPhase horizontal(shape_.horizontal, x);
        job.window.horizontal = horizontal.axis;
        job.window.width = divide_up(shape_.width - x, horizontal.step);
        job.window.input = decimated(whole.window.input, vertical.first_input, vertical.step,
                                     horizontal.first_input, horizontal.step);
        job.epilogue.output =
            decimated(whole.epilogue.output, y, vertical.step, x, horizontal.step);
        job.epilogue.residual =
            decimated(whole.epilogue.residual, y, vertical.step, x, horizontal.step);
        kernel_(job);
      }
    }
  }

  void pack(const HostView& weights, std::byte* packed) const {
    const Index size = shape_.group_inputs;
    const Strides& from = weights.strides;
    auto* target = reinterpret_cast<T*>(packed);
    const auto pack_vector = [&](Index first, Index pass, Index tap_offset) {
      for (Index lane = 0; lane < lanes_; ++lane) {
        const Index place = lane & (size - 1);  // In its group.
        const bool rotates = size < lanes_;
        const Index input = rotates ? place : pass;
        const Index output = first + lane - place + (rotates ? (place + pass) & (size - 1) : place);
        const Index offset = output * from[0] + input * from[1] + tap_offset;
        *target++ = output < channels_ ? cast_element<T>(read_unaligned<float>(
                                             weights.data + offset * bytes_of(DType::f32)))
                                       : T{};
      }
    };
    for (Index next = 0; next < channels_; next += lanes_) {
      const Index first = std::clamp<Index>(channels_ - lanes_, 0, next);
      for (Index line = 0; line < size * shape_.vertical.taps; ++line) {
        for (const TapRun& run : runs_) {
          for (Index tap = 0; tap < run.taps; ++tap) {
            const Index x = run.pixel / horizontal_.dilation + tap * horizontal_.stride;
            pack_vector(first, line / shape_.vertical.taps,
                        line % shape_.vertical.taps * from[2] + x * from[3]);
          }
        }
      }
    }
  }

  Convolution shape_;
  DepthwiseKernel<T> kernel_;
  EpiloguePlan epilogue_;
  Index channels_;
  Index lanes_;
  SpatialAxis horizontal_;  // As the kernel sees it, but for the padding and the size.
  std::vector<TapRun> runs_;
  PackedWeights weights_;
  Index job_lines_ = most_job_lines;
  bool prefetches_ = false;
  ParallelLoop lines_;
};

}  // namespace

// A wider group does better as a GEMM of its own. With one tap, rotating the accumulators would
// cost as much as multiplying.
bool has_narrow_groups(const Convolution& convolution, const StepContext& context) {
  const auto narrow = context.kernels.find(kernel::narrow_groups<float>);
  const Index size = convolution.group_inputs;
  if (!narrow || size != convolution.group_outputs) return false;
  const Index lanes = narrow.format().lanes;
  if (size == lanes) {
    return convolution.groups > 1 &&
           suits_tiles(convolution.vertical, convolution.horizontal, convolution.width, 3);
  }
  return size > 1 && lanes % size == 0 && convolution.groups * size >= lanes &&
         convolution.taps() > 1;
}

RoutinePtr make_depthwise(const Convolution& convolution, const StepContext& context) {
  if (feature::halves.is_built && convolution.is_in(DType::f16)) {
    return std::make_unique<DepthwiseRoutine<Float16>>(convolution, context);
  }
  return std::make_unique<DepthwiseRoutine<float>>(convolution, context);
}

}  // namespace falconet::cpu
