// Depthwise convolution in integers, a strip of one line and a block of channels at a time.
#include <algorithm>

#include "backends/cpu/integers/products.h"
#include "backends/cpu/integers/results.h"
#include "backends/cpu/partition.h"
#include "core/fail.h"

namespace falconet::cpu {
namespace {

// The interleaved lines of a strip, and a block's weights, stay in the first-level cache.
constexpr Index most_block_channels = 128;
constexpr Index strip_bytes = 20480;

class IntegerDepthwiseRoutine final : public Routine {
 public:
  IntegerDepthwiseRoutine(const Convolution& convolution, const StepContext& context)
      : shape_(convolution),
        kernels_(*context.kernels.integers),
        tile_(kernels_.depthwise_tile),
        results_(convolution, context),
        line_groups_(divide_up(shape_.down.taps, kernels_.lane_taps)),
        passes_(passes_needed()),
        filter_(context, shape_.filter, format_name(),
                round_up(shape_.groups, tile_.columns) * taps() * kernels_.lane_taps *
                    bytes_of(kernels_.format.weights),
                [this](const HostView& weights, std::byte* packed) { pack(weights, packed); }) {
    kernel = message("depthwise of {}", kernels_.format.weights);
    choose_strips();
    results_.claim_scratch(scratch);
    const double cycles =
        static_cast<double>(shape_.samples() * shape_.height * shape_.width * shape_.groups) *
        static_cast<double>(taps() + 3) / static_cast<double>(kernels_.format.lanes);
    lines_ = {shape_.samples(), shape_.height, 1, task_count(cycles, context.threads())};
  }

  void run(const RunContext& context) const override {
    results_.prepare(context);
    std::array<Byte, most_block_channels> padding{};
    padding.fill(results_.zero_point(context));
    lines_.run(context, [&](Index sample, Range lines, int thread) {
      const Task task{context, padding.data(), context.scratch_of<std::byte>(thread)};
      for (Index y = lines.begin; y < lines.end; ++y) {
        for (Index x = 0; x < shape_.width; x += strip_.rows) {
          for (Index channel = 0; channel < shape_.groups; channel += strip_.columns) {
            run_strip(task, {sample, y, x, channel},
                      {std::min(strip_.rows, shape_.width - x),
                       std::min(strip_.columns, shape_.groups - channel)});
          }
        }
      }
    });
  }

 private:
  struct Task {
    const RunContext& context;
    const Byte* padding;  // One pixel of it.
    std::byte* staged;
  };

  // A weight less its zero point may not fit a byte. It is then the sum of up to three that do.
  Index passes_needed() const {
    if (kernels_.format.weights == DType::i16 || results_.is_symmetric()) return 1;
    const std::span zero_points = results_.weight_zero_points();
    return *std::min_element(zero_points.begin(), zero_points.end()) == -sign_shift ? 3 : 2;
  }

  // Dot products for each result.
  Index taps() const { return passes_ * line_groups_ * shape_.across.taps; }

  std::string format_name() const {
    std::string name = message("depthwise of {} less ", kernels_.format.weights);
    for (const int zero_point : results_.weight_zero_points())
      name += static_cast<char>(zero_point);
    return name;
  }

  void pack(const HostView& weights, std::byte* packed) const {
    const Index lane_taps = kernels_.lane_taps;
    const Index tap_size = tile_.columns * lane_taps;
    const HostView target = HostView::dense(
        packed,
        {kernels_.format.weights, {divide_up(shape_.groups, tile_.columns), taps(), tap_size}});
    std::fill_n(packed, target.type().bytes(), std::byte{0});
    const SignedWeights read(weights);
    const Strides& strides = weights.strides;
    for (Index channel = 0; channel < shape_.groups; ++channel) {
      const Index first =
          channel / tile_.columns * target.strides[0] + channel % tile_.columns * lane_taps;
      for (Index tap = 0; tap < shape_.taps(); ++tap) {
        const Index y = tap / shape_.across.taps;
        const Index x = tap % shape_.across.taps;
        int rest = read(channel * strides[0] + y * strides[2] + x * strides[3]) -
                   results_.weight_zero_points()[channel];
        for (Index pass = 0; pass < passes_; ++pass) {
          const int part =
              pass + 1 < passes_ ? std::clamp(rest, -sign_shift, sign_shift - 1) : rest;
          const Index number = (pass * line_groups_ + y / lane_taps) * shape_.across.taps + x;
          target.store(first + number * tap_size + y % lane_taps, part);
          rest -= part;
        }
      }
    }
  }

  // Cuts `total` into the fewest even parts of at most about `most`, in whole granules.
  static Index part_size(Index total, Index most, Index granule) {
    const Index parts = divide_up(total, std::max(most - most % granule, granule));
    return round_up(divide_up(total, parts), granule);
  }

  void choose_strips() {
    strip_.columns = part_size(shape_.groups, most_block_channels, tile_.columns);
    pixel_pitch_ = strip_.columns * kernels_.lane_taps;
    const Index pixel_bytes = pixel_pitch_ * bytes_of(kernels_.format.input) * line_groups_;
    const Index fitting = strip_bytes / pixel_bytes / shape_.across.stride;
    strip_.rows = part_size(shape_.width, std::max(fitting, 2 * tile_.rows), tile_.rows);
    group_pitch_ = footprint(shape_.across, {0, strip_.rows}).size() * pixel_pitch_;
    scratch.per_thread = TensorType{kernels_.format.input, {line_groups_, group_pitch_}}.bytes();
    for (Index tap = 0; tap < taps(); ++tap) {
      tap_offsets_.push_back(tap / shape_.across.taps % line_groups_ * group_pitch_ +
                             tap % shape_.across.taps * shape_.across.dilation * pixel_pitch_);
    }
  }

  void stage(const Task& task, const Position& at, Block block) const {
    const Range pixels = footprint(shape_.across, {at.x, at.x + block.rows});
    const Range real = inside(shape_.across, pixels);
    const Index before = std::min(std::max<Index>(-pixels.begin, 0), pixels.size());
    const Index after = pixels.size() - before - real.size();
    const Index top = at.y * shape_.down.stride - shape_.down.pad;
    const Index size = bytes_of(kernels_.format.input);
    const Index pixel_bytes = pixel_pitch_ * size;
    for (Index group = 0; group < line_groups_; ++group) {
      std::byte* staged = task.staged + group * group_pitch_ * size;
      if (before > 0) results_.pad(task.context, staged, before * pixel_pitch_);
      if (after > 0) {
        results_.pad(task.context, staged + (before + real.size()) * pixel_bytes,
                     after * pixel_pitch_);
      }
      if (real.size() == 0) continue;
      InterleaveJob job{.output = {staged + before * pixel_bytes, pixel_pitch_},
                        .block = {real.size(), block.columns}};
      for (Index line = 0; line < kernels_.lane_taps; ++line) {
        const Index tap = group * kernels_.lane_taps + line;
        const Index y = top + tap * shape_.down.dilation;
        job.lines[line] = {task.padding, 0};
        if (tap >= shape_.down.taps || y < 0 || y >= shape_.down.input_size) continue;
        const Image image =
            shape_.input.image<const Byte>(task.context, {at.sample, y, real.begin, at.channel});
        job.lines[line] = {image.data, image.pixel_stride};
      }
      kernels_.interleave(job);
    }
  }

  void run_strip(const Task& task, const Position& at, Block block) const {
    stage(task, at, block);
    const Index weights = at.channel * taps() * kernels_.lane_taps;
    kernels_.depthwise({.input = {task.staged, pixel_pitch_ * shape_.across.stride},
                        .tap_offsets = tap_offsets_.data(),
                        .taps = taps(),
                        .weights = filter_.packed() + weights * bytes_of(kernels_.format.weights),
                        .block = block},
                       results_.finish(task.context, at));
  }

  Convolution shape_;
  const IntegerKernels& kernels_;
  Block tile_;
  IntegerResults results_;
  Index line_groups_;
  Index passes_;
  Filter filter_;

  Block strip_;  // Pixels by channels.
  // In the staged lines, in elements.
  Index pixel_pitch_ = 0;
  Index group_pitch_ = 0;
  std::vector<Index> tap_offsets_;
  Partition lines_;
};

}  // namespace

RoutinePtr make_integer_depthwise(const Convolution& convolution, const StepContext& context) {
  return std::make_unique<IntegerDepthwiseRoutine>(convolution, context);
}

}  // namespace falconet::cpu
