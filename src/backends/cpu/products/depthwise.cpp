// Convolution that is depthwise or in narrow groups, a few lines to a task.
#include <algorithm>

#include "backends/cpu/partition.h"
#include "backends/cpu/products/convolution.h"
#include "core/fail.h"

namespace falconet::cpu {
namespace {

// The kernel for any window goes down a job's lines strip by strip. More lines repay the start of a
// strip, and fewer keep what neighbouring strips share in the cache.
constexpr Index most_job_lines = 14;
constexpr Index least_job_lines = 4;

// Along an axis with a stride of one, outputs that lie a dilation apart read inputs that do too.
// Each such phase is a window without dilation, whose outputs share their loads.
Index phase_count(const Slide& slide) {
  return slide.stride == 1 && slide.taps > 1 ? slide.dilation : 1;
}

struct DilationPhase {
  // Of the outputs `first`, `first + step` and so on.
  DilationPhase(const Slide& whole, Index first) : step(phase_count(whole)), slide(whole) {
    if (step == 1) return;
    const Index start = divide_down(first - whole.pad, step);
    first_input = first - whole.pad - start * step;
    slide = {.input_size = divide_up(std::max<Index>(whole.input_size - first_input, 0), step),
             .taps = whole.taps,
             .pad = -start};
  }

  Index step;
  Index first_input = 0;
  Slide slide;
};

std::vector<TapRun> find_runs(const Slide& across, Index longest) {
  const Index sets = across.dilation == 1 ? std::min(across.stride, across.taps) : across.taps;
  std::vector<TapRun> runs;
  for (Index set = 0; set < sets; ++set) {
    const Index taps = divide_up(across.taps - set, sets);
    const Index parts = divide_up(taps, longest);
    for (Index part = 0; part < parts; ++part) {
      const Range some = even_part(taps, parts, part);
      runs.push_back({set * across.dilation + some.begin * across.stride, some.size()});
    }
  }
  return runs;
}

template <typename T>
Image<T> every(Image<T> image, Index first_line, Index line_step, Index first_pixel,
               Index pixel_step) {
  return {image.data + first_line * image.line_stride + first_pixel * image.pixel_stride,
          image.line_stride * line_step, image.pixel_stride * pixel_step};
}

class DepthwiseRoutine final : public Routine {
 public:
  DepthwiseRoutine(const Convolution& convolution, const StepContext& context)
      : shape_(convolution),
        kernels_(context.kernels),
        results_(convolution.results(context)),
        channels_(shape_.groups * shape_.group_inputs),
        lanes_(kernels_.products.gemm.format.lanes),
        across_(DilationPhase(shape_.across, 0).slide),
        runs_(find_runs(across_, longest_tap_run(is_grouped(), channels_ < lanes_))),
        filter_(context, shape_.filter,
                message("depthwise by stride {} and dilation {}", across_.stride, across_.dilation),
                round_up(channels_, lanes_) * shape_.group_inputs * shape_.taps() *
                    bytes_of(DType::f32),
                [this](const HostView& weights, std::byte* packed) { pack(weights, packed); }) {
    kernel = is_grouped() ? "narrow groups" : "depthwise";
    scratch.shared = filter_.scratch_bytes();
    scratch.per_thread = runs_.size() * sizeof(std::uint32_t);
    const Index line_floats = shape_.width * channels_;
    const double cycles = static_cast<double>(shape_.samples() * shape_.height * line_floats) *
                          static_cast<double>(shape_.group_inputs * shape_.taps()) /
                          static_cast<double>(lanes_);
    lines_ = {shape_.samples(), shape_.height, 1, task_count(cycles, context.threads())};
    const Index pixels =
        shape_.height * shape_.width + shape_.down.input_size * shape_.across.input_size;
    const auto cache = static_cast<Index>(context.cache_bytes);
    is_cold_ =
        shape_.samples() * pixels * channels_ * bytes_of(DType::f32) > cache * context.threads();
    if (results_.needs_completing()) {  // It should find the results in the cache.
      const Index fitting = cache / 8 / (line_floats * bytes_of(DType::f32));
      job_lines_ = std::clamp(fitting, least_job_lines, most_job_lines);
    }
  }

  void run(const RunContext& context) const override {
    const auto* weights = reinterpret_cast<const float*>(filter_.prepare(context));
    lines_.run(context, [&](Index sample, Range lines, int thread) {
      DepthwiseJob job{.window = {.input = shape_.input.image<const float>(context, {sample}),
                                  .channels = channels_},
                       .runs = runs_,
                       .inside = context.scratch_of<std::uint32_t>(thread),
                       .weights = weights,
                       .finish = results_.finish(context, {sample}),
                       .group_channels = shape_.group_inputs,
                       .is_cold = is_cold_};
      const Index parts = divide_up(divide_up(lines.size(), phase_count(shape_.down)), job_lines_);
      for (Index part = 0; part < parts; ++part) {
        const Range some = even_part(lines.size(), parts, part);
        run_phases(job, {lines.begin + some.begin, lines.begin + some.end});
        results_.complete_lines(context, {sample, lines.begin + some.begin}, some.size(),
                                shape_.width, channels_);
      }
    });
  }

  void prefetch() const override {
    filter_.prefetch();
    results_.prefetch();
  }

 private:
  bool is_grouped() const { return shape_.group_inputs > 1; }

  DepthwiseKernel choose_kernel() const {
    const ProductKernels& kernels = kernels_.products;
    if (!is_grouped()) return kernels.depthwise;
    return shape_.group_inputs == lanes_ ? kernels.vector_groups : kernels.narrow_groups;
  }

  void run_phases(const DepthwiseJob& whole, Range lines) const {
    const auto run_job = choose_kernel();
    DepthwiseJob job = whole;
    for (Index line = 0; line < std::min(phase_count(shape_.down), lines.size()); ++line) {
      const Index y = (lines.begin + line) % phase_count(shape_.down);
      const DilationPhase down(shape_.down, y);
      job.window.down = down.slide;
      job.window.lines = {(lines.begin + line) / down.step, divide_up(lines.end - y, down.step)};
      for (Index x = 0; x < std::min(phase_count(shape_.across), shape_.width); ++x) {
        const DilationPhase across(shape_.across, x);
        job.window.across = across.slide;
        job.window.width = divide_up(shape_.width - x, across.step);
        job.window.input =
            every(whole.window.input, down.first_input, down.step, across.first_input, across.step);
        job.finish.output = every(whole.finish.output, y, down.step, x, across.step);
        job.finish.residual = every(whole.finish.residual, y, down.step, x, across.step);
        run_job(job);
      }
    }
  }

  void pack(const HostView& weights, std::byte* packed) const {
    const Index size = shape_.group_inputs;
    const Strides& from = weights.strides;
    auto* target = reinterpret_cast<float*>(packed);
    const auto pack_vector = [&](Index first, Index round, Index tap_offset) {
      for (Index lane = 0; lane < lanes_; ++lane) {
        const Index place = lane & (size - 1);  // In its group.
        const bool rotates = size < lanes_;
        const Index input = rotates ? place : round;
        const Index output =
            first + lane - place + (rotates ? (place + round) & (size - 1) : place);
        const Index offset = output * from[0] + input * from[1] + tap_offset;
        *target++ = output < channels_
                        ? read_unaligned<float>(weights.data + offset * bytes_of(DType::f32))
                        : 0;
      }
    };
    for (Index next = 0; next < channels_; next += lanes_) {
      const Index first = std::clamp<Index>(channels_ - lanes_, 0, next);
      for (Index line = 0; line < size * shape_.down.taps; ++line) {
        for (const TapRun& run : runs_) {
          for (Index tap = 0; tap < run.taps; ++tap) {
            const Index x = run.pixel / across_.dilation + tap * across_.stride;
            pack_vector(first, line / shape_.down.taps,
                        line % shape_.down.taps * from[2] + x * from[3]);
          }
        }
      }
    }
  }

  Convolution shape_;
  const Kernels& kernels_;
  Results results_;
  Index channels_;
  Index lanes_;
  Slide across_;  // As the kernel sees it, but for the padding and the size.
  std::vector<TapRun> runs_;
  Filter filter_;
  Index job_lines_ = most_job_lines;
  bool is_cold_ = false;
  Partition lines_;
};

}  // namespace

// A wider group does better as a product of its own. With one tap, moving the sums would cost as
// much as multiplying.
bool has_narrow_groups(const Convolution& convolution, const StepContext& context) {
  const ProductKernels& kernels = context.kernels.products;
  const Index size = convolution.group_inputs;
  const Index lanes = kernels.gemm.format.lanes;
  if (kernels.narrow_groups == nullptr || size != convolution.group_outputs) return false;
  if (size == lanes) {
    return convolution.groups > 1 &&
           suits_tiles(convolution.down, convolution.across, convolution.width, 3);
  }
  return size > 1 && lanes % size == 0 && convolution.groups * size >= lanes &&
         convolution.taps() > 1;
}

RoutinePtr make_depthwise(const Convolution& convolution, const StepContext& context) {
  return std::make_unique<DepthwiseRoutine>(convolution, context);
}

}  // namespace falconet::cpu
