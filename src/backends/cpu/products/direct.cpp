// Direct convolution, and products with a constant matrix.
//
// A task multiplies a band of pixels by some panels of weights. A band that meets padding, or whose
// channels lie apart, is first copied into the thread's scratch, with its zeros.
#include <algorithm>

#include "backends/cpu/partition.h"
#include "backends/cpu/products/convolution.h"
#include "backends/cpu/strided_copy.h"
#include "core/fail.h"

namespace falconet::cpu {
namespace {

// A band this small stays in the first-level cache while all panels pass over it.
constexpr Index small_band_bytes = 16384;
// Each panel is used for at least this many tiles before the next, which repays loading it.
constexpr Index least_band_tiles = 8;
// An epilogue follows after about this much output, while it is still in a near cache.
constexpr Index epilogue_bytes = 32768;

constexpr Index float_bytes = sizeof(float);

// The inputs that a run of outputs reads.
Range footprint(const Slide& slide, Range outputs) {
  const Index first = outputs.begin * slide.stride - slide.pad;
  return {first,
          first + (outputs.size() - 1) * slide.stride + (slide.taps - 1) * slide.dilation + 1};
}

Range inside(const Slide& slide, Range inputs) {
  const Index first = std::clamp<Index>(inputs.begin, 0, slide.input_size);
  return {first, std::clamp(inputs.end, first, slide.input_size)};
}

// Weights that outgrow a cache are shared out among the threads, so each needs a panel of its own.
Index panels_wanted(const Convolution& convolution, const StepContext& context) {
  const std::size_t bytes = context.program.type(context.step.inputs[1]).bytes();
  return bytes > context.cache_bytes / 4 ? divide_up(context.threads(), convolution.groups) : 1;
}

class DirectRoutine final : public Routine {
 public:
  DirectRoutine(const Convolution& convolution, const StepContext& context)
      : shape_(convolution),
        kernels_(context.kernels),
        results_(convolution.results(context)),
        panels_(kernels_.products, shape_.group_outputs, panels_wanted(convolution, context)),
        channels_(shape_.groups * shape_.group_inputs),
        depth_(shape_.taps() * shape_.group_inputs),
        filter_(context, shape_.filter,
                message("{} groups, panels of {}", shape_.groups, panels_.width()),
                shape_.groups * group_floats(),
                [this](const HostView& weights, float* packed) { pack(weights, packed); }) {
    const auto meets_padding = [](const Slide& slide, Index outputs) {
      const Range read = footprint(slide, {0, outputs});
      return read.begin < 0 || read.end > slide.input_size;
    };
    stages_ = (shape_.input.channel_stride != 1 && channels_ > 1) ||
              meets_padding(shape_.down, shape_.height) ||
              meets_padding(shape_.across, shape_.width);
    choose_tasks(context);
    choose_segments();
    scratch.shared = filter_.scratch_bytes();
    kernel = message("{} {}x{}", shape_.taps() == 1 ? "gemm" : "direct", panels_.tile_pixels,
                     panels_.width());
  }

  void run(const RunContext& context) const override {
    const float* weights = filter_.prepare(context);
    const Index bands = line_parts_ * pixel_parts_;
    tasks_.run(context, [&](Index sample, Range part, int thread) {
      for (Index task = part.begin; task < part.end; ++task) {
        const Index band = task % bands;
        run_band(context, weights, thread,
                 {sample, even_part(shape_.height, line_parts_, band / pixel_parts_),
                  pixels_of(band % pixel_parts_)},
                 even_part(shape_.groups * panels_.count(), panel_parts_, task / bands));
      }
    });
  }

 private:
  // Whole lines, or a part of one.
  struct Band {
    Index sample;
    Range lines;
    Range pixels;
  };

  Index group_floats() const { return panels_.padded_columns() * depth_; }

  void pack(const HostView& weights, float* packed) const {
    for (Index group = 0; group < shape_.groups; ++group) {
      panels_.pack(kernels_.vectors,
                   some_outputs(weights, group * panels_.columns, panels_.columns),
                   packed + group * group_floats());
    }
  }

  // Parts of a line are whole tiles, but for the last.
  Range pixels_of(Index part) const {
    const Index tile = panels_.tile_pixels;
    const Range tiles = even_part(divide_up(shape_.width, tile), pixel_parts_, part);
    return {tiles.begin * tile, std::min(tiles.end * tile, shape_.width)};
  }

  // The input that each further output pixel brings in.
  Index pixel_bytes() const {
    return channels_ * float_bytes * std::min(shape_.down.stride, shape_.down.taps) *
           std::min(shape_.across.stride, shape_.across.taps);
  }

  // The weights are read once per band. If they stay in the second-level cache, bands are small;
  // if not, the band is what stays there.
  void choose_tasks(const StepContext& context) {
    const auto cache = static_cast<Index>(context.cache_bytes);
    const Index weight_bytes = shape_.groups * group_floats() * float_bytes;
    const bool weights_stay = weight_bytes <= cache / 2;
    const Index pixels = shape_.height * shape_.width;
    const Index band_pixels =
        std::max((weights_stay ? small_band_bytes : cache / 2) / pixel_bytes(),
                 least_band_tiles * panels_.tile_pixels);
    Index bands = std::max<Index>((pixels + band_pixels / 2) / band_pixels, 1);

    const Index samples = shape_.samples();
    const double cycles = panels_.cycles * static_cast<double>(shape_.groups * depth_) *
                          static_cast<double>(samples * pixels);
    const Index tasks = task_count(cycles, context.threads());
    const Index wanted = divide_up(tasks, samples);
    const Index needed = divide_up(
        std::max(std::min<Index>(tasks, context.threads()), task_count(cycles, 1)), samples);

    // Threads share out the larger operand, so that each reads only the smaller one whole.
    if (weight_bytes <= pixels * pixel_bytes()) {
      bands = std::max(bands, std::min(wanted, pixels / (2 * panels_.tile_pixels)));
      panel_parts_ = std::max<Index>(wanted / bands, 1);
    } else {
      panel_parts_ = wanted;
    }
    panel_parts_ = std::min(panel_parts_, shape_.groups * panels_.count());
    bands = std::max(bands, divide_up(needed, panel_parts_));
    if (bands > context.threads()) bands = round_up(bands, context.threads());

    streams_pixels_ = weights_stay && bands > 1;
    cut_image(bands, cache);
    tasks_ = {samples, line_parts_ * pixel_parts_ * panel_parts_, 1, tasks};
  }

  void cut_image(Index bands, Index cache) {
    // Cutting a staged image's lines copies their neighbours again, so only very long ones are cut.
    const Index cuts = stages_ && shape_.height > 1
                           ? shape_.width * pixel_bytes() * shape_.down.taps / cache + 1
                           : bands / shape_.height;
    pixel_parts_ = std::clamp<Index>(cuts, 1, divide_up(shape_.width, panels_.tile_pixels));
    const bool spans_lines = pixel_parts_ == 1 && results_.lines_join(shape_.width);
    line_parts_ = spans_lines ? std::min(bands, shape_.height) : shape_.height;
  }

  void choose_segments() {
    const auto& [down, across] = std::pair(shape_.down, shape_.across);
    source_ = {nullptr, shape_.input.line_stride, shape_.input.pixel_stride};
    if (stages_) {
      source_ = {nullptr, footprint(across, pixels_of(0)).size() * channels_, channels_};
      const Index lines = footprint(down, even_part(shape_.height, line_parts_, 0)).size();
      scratch.per_thread = TensorType{DType::f32, {lines, source_.line_stride}}.bytes();
    }
    // Neighbouring taps make one segment when nothing lies between their channels.
    const bool taps_join = across.dilation * source_.pixel_stride == shape_.group_inputs;
    segment_depth_ = shape_.group_inputs * (taps_join ? across.taps : 1);
    for (Index y = 0; y < down.taps; ++y) {
      for (Index x = 0; x < (taps_join ? 1 : across.taps); ++x) {
        segment_offsets_.push_back(y * down.dilation * source_.line_stride +
                                   x * across.dilation * source_.pixel_stride);
      }
    }
  }

  // Gives the address of the first input that the band reads.
  const float* fetch(const RunContext& context, const Band& band, int thread) const {
    const Range lines = footprint(shape_.down, band.lines);
    const Range pixels = footprint(shape_.across, band.pixels);
    const Pixels& input = shape_.input;
    const auto address = [&](Index y, Index x) {
      return input.image<float>(context, {band.sample, y, x}).data;
    };
    if (!stages_) return address(lines.begin, pixels.begin);

    auto* staged = context.scratch_of<float>(thread);
    const Range real_lines = inside(shape_.down, lines);
    const Range real_pixels = inside(shape_.across, pixels);
    const bool is_empty = real_lines.size() == 0 || real_pixels.size() == 0;
    const Index left = (real_pixels.begin - pixels.begin) * channels_;
    for (Index y = lines.begin; y < lines.end; ++y) {
      float* line = staged + (y - lines.begin) * source_.line_stride;
      float* end = line + pixels.size() * channels_;
      if (is_empty || y < real_lines.begin || y >= real_lines.end) {
        std::fill(line, end, 0.0F);
      } else {
        std::fill_n(line, left, 0.0F);
        std::fill(line + left + real_pixels.size() * channels_, end, 0.0F);
      }
    }
    if (is_empty) return staged;
    StridedCopy(kernels_.vectors, {DType::f32, {real_lines.size(), real_pixels.size(), channels_}},
                {input.line_stride, input.pixel_stride, input.channel_stride},
                {source_.line_stride, channels_, 1})
        .run_here(address(real_lines.begin, real_pixels.begin),
                  staged + (real_lines.begin - lines.begin) * source_.line_stride + left);
    return staged;
  }

  // Has the kernel fetch the next band of the input or of the output, whichever is larger.
  void look_ahead(const RunContext& context, const Band& band, Index panels, GemmJob& job) const {
    const Pixels& input = shape_.input;
    const Pixels& output = shape_.result_operands.front();
    const Index input_share = channels_ * shape_.down.stride * shape_.across.stride;
    const bool follows_input =
        input.channel_stride == 1 && input_share >= shape_.groups * panels_.columns;
    const bool whole_lines = pixel_parts_ == 1;
    Position next{band.sample, whole_lines ? band.lines.end : band.lines.begin,
                  whole_lines ? 0 : band.pixels.end};
    if (next.y == shape_.height || next.x == shape_.width) return;
    if (follows_input)
      next = {band.sample, next.y * shape_.down.stride, next.x * shape_.across.stride};
    const Pixels& stream = follows_input ? input : output;
    job.upcoming = stream.image<const float>(context, next).data;
    job.upcoming_floats_per_panel =
        job.pixels * stream.pixel_stride * (follows_input ? input_share / channels_ : 1) / panels;
  }

  // `panels` are counted through all groups.
  void run_band(const RunContext& context, const float* weights, int thread, const Band& band,
                Range panels) const {
    const float* input = fetch(context, band, thread);
    GemmJob job{.input = {nullptr, source_.line_stride * shape_.down.stride,
                          source_.pixel_stride * shape_.across.stride},
                .line_length = band.pixels.size(),
                .pixels = band.lines.size() * band.pixels.size(),
                .segment_offsets = segment_offsets_.data(),
                .segments = std::ssize(segment_offsets_),
                .segment_depth = segment_depth_,
                .panel_vectors = panels_.vectors};
    if (streams_pixels_) look_ahead(context, band, panels.size(), job);
    const Index per_group = panels_.count();
    const Index per_call =
        results_.needs_completing()
            ? divide_up(epilogue_bytes, job.pixels * panels_.width() * float_bytes)
            : per_group;
    for (Index panel = panels.begin; panel < panels.end;) {
      const Index group = panel / per_group;
      const Index end = std::min({panel + per_call, (group + 1) * per_group, panels.end});
      const Index column = (panel - group * per_group) * panels_.width();
      const Position at{band.sample, band.lines.begin, band.pixels.begin,
                        group * panels_.columns + column};
      job.input.data = input + group * shape_.group_inputs;
      job.weights = weights + group * group_floats() + column * depth_;
      job.columns = std::min((end - panel) * panels_.width(), panels_.columns - column);
      job.finish = results_.finish(context, at);
      kernels_.products.gemm(job);
      results_.complete(context, at, {job.pixels, job.columns});
      job.upcoming += (end - panel) * job.upcoming_floats_per_panel;
      panel = end;
    }
  }

  Convolution shape_;
  const Kernels& kernels_;
  Results results_;
  Panels panels_;
  Index channels_;
  Index depth_;
  Filter filter_;

  bool stages_ = false;
  bool streams_pixels_ = false;  // Whether the weights stay in cache while many bands pass.
  Image<const float> source_;    // The strides of the input, or of its staged copy.
  std::vector<Index> segment_offsets_;
  Index segment_depth_ = 0;

  Index line_parts_ = 1;
  Index pixel_parts_ = 1;
  Index panel_parts_ = 1;
  Partition tasks_;
};

}  // namespace

RoutinePtr make_direct(const Convolution& convolution, const StepContext& context) {
  return std::make_unique<DirectRoutine>(convolution, context);
}

}  // namespace falconet::cpu
