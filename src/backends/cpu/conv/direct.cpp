#include "backends/cpu/conv/direct.h"

#include <algorithm>
#include <utility>

#include "core/element.h"
#include "core/fail.h"

namespace falconet::cpu {
namespace {

// A block this small stays in the L1 cache while all panels pass over it.
constexpr Index small_block_bytes = 16384;
// Each panel is used for at least this many tiles before the next, which repays loading it.
constexpr Index least_block_tiles = 8;
// The unfused epilogue runs after about this many results, while they are still in the cache.
constexpr Index epilogue_results = 8192;

// Weights that outgrow a cache are shared out among the threads, so each needs a panel of its own.
Index panels_wanted(const Convolution& convolution, const GemmFormat& format,
                    const StepContext& context) {
  const TensorType packed{format.weights, context.program.shape(context.step.inputs[1])};
  return packed.bytes() > context.cache_bytes / 4 ? divide_up(context.threads(), convolution.groups)
                                                  : 1;
}

// The inputs from the first to the last that one tap reads for a run of outputs.
Range lines_under(SpatialAxis axis, Range outputs, Index tap) {
  axis.pad -= tap * axis.dilation;
  axis.taps = 1;
  return footprint(axis, outputs);
}

}  // namespace

DirectRoutine::DirectRoutine(const Convolution& convolution, const GemmFormat& format,
                             const StepContext& context)
    : shape_(convolution),
      panels_(format, shape_.group_outputs, panels_wanted(convolution, format, context)),
      copies_(context.kernels),
      channels_(shape_.groups * shape_.group_inputs),
      input_bytes_(bytes_of(format.input)) {
  const auto meets_padding = [](const SpatialAxis& axis, Index outputs) {
    const Range read = footprint(axis, {0, outputs});
    return read.begin < 0 || read.end > axis.input_size;
  };
  // A segment that ends within a step is read a little beyond its end.
  packs_input_ = (shape_.input.channel_stride != 1 && channels_ > 1) ||
                 format.input != shape_.input.operand.dtype ||
                 shape_.group_inputs % format.step_depth != 0 ||
                 meets_padding(shape_.vertical, shape_.height) ||
                 meets_padding(shape_.horizontal, shape_.width);
  // Neighbouring taps make one segment when nothing lies between their channels.
  const Index pixel_stride = packs_input_ ? channels_ : shape_.input.pixel_stride;
  if (shape_.horizontal.dilation * pixel_stride == shape_.group_inputs) {
    segment_taps_ = shape_.horizontal.taps;
  }
  segment_depth_ = round_up(shape_.group_inputs * segment_taps_, format.step_depth);
  depth_ = shape_.taps() / segment_taps_ * segment_depth_;
  choose_tasks(context);
  place_segments();
  const std::string method = message("{} {}x{}", shape_.taps() == 1 ? "gemm" : "direct",
                                     panels_.tile_pixels, panels_.width());
  kernel = format.input == DType::f32 ? method : message("{} of {}", method, format.weights);
}

PackedWeights DirectRoutine::make_weights(const StepContext& context,
                                          PackedWeights::Packer pack_group) const {
  return {context, shape_.filter,
          message("{} groups of depth {}, panels of {} {} in {} by {}", shape_.groups, depth_,
                  panels_.width(), panels_.format.weights, panels_.format.lanes,
                  panels_.format.lane_depth),
          shape_.groups * group_bytes(),
          [this, pack = std::move(pack_group)](const HostView& weights, std::byte* packed) {
            for (Index group = 0; group < shape_.groups; ++group) {
              pack(weights.part(0, group * panels_.columns, panels_.columns),
                   packed + group * group_bytes());
            }
          }};
}

void DirectRoutine::run_blocks(const RunContext& context, const std::byte* weights) const {
  const Index blocks = line_parts_ * pixel_parts_;
  tasks_.run(context, [&](Index sample, Range part, int thread) {
    for (Index task = part.begin; task < part.end; ++task) {
      const Index block = task % blocks;
      // A thread's first block finds the weights uncached, so the kernel prefetches those instead.
      const bool prefetches =
          streams_pixels_ && (task > part.begin || group_bytes() <= small_block_bytes);
      run_block(context, weights, thread,
                {sample, even_part(shape_.height, line_parts_, block / pixel_parts_),
                 pixels_of(block % pixel_parts_)},
                even_part(shape_.groups * panels_.count(), panel_parts_, task / blocks),
                prefetches);
    }
  });
}

Index DirectRoutine::block_pixels() const {
  return even_part(shape_.height, line_parts_, 0).size() * pixels_of(0).size();
}

Index DirectRoutine::group_bytes() const {
  return panels_.padded_columns() * depth_ * bytes_of(panels_.format.weights);
}

// Parts of a line are whole tiles, but for the last.
Range DirectRoutine::pixels_of(Index part) const {
  const Index tile = panels_.tile_pixels;
  const Range tiles = even_part(divide_up(shape_.width, tile), pixel_parts_, part);
  return {tiles.begin * tile, std::min(tiles.end * tile, shape_.width)};
}

// The input that each further output pixel brings in.
Index DirectRoutine::pixel_bytes() const {
  return channels_ * input_bytes_ * std::min(shape_.vertical.stride, shape_.vertical.taps) *
         std::min(shape_.horizontal.stride, shape_.horizontal.taps);
}

// Cache blocking. The weights are read once per block of pixels. If they stay in the L2 cache,
// blocks are small; if not, the block is what stays there.
void DirectRoutine::choose_tasks(const StepContext& context) {
  const auto cache = static_cast<Index>(context.cache_bytes);
  const Index weight_bytes = shape_.groups * group_bytes();
  const bool weights_stay = weight_bytes <= cache / 2;
  const Index pixels = shape_.height * shape_.width;
  const Index wanted_pixels =
      std::max((weights_stay ? small_block_bytes : cache / 2) / pixel_bytes(),
               least_block_tiles * panels_.tile_pixels);
  Index blocks = std::max<Index>((pixels + wanted_pixels / 2) / wanted_pixels, 1);

  const Index samples = shape_.samples();
  const double cycles = panels_.cycles * static_cast<double>(shape_.groups * depth_) *
                        static_cast<double>(samples * pixels);
  const Index tasks = task_count(cycles, context.threads());
  const Index wanted = divide_up(tasks, samples);
  const Index needed = divide_up(
      std::max(std::min<Index>(tasks, context.threads()), task_count(cycles, 1)), samples);

  // Threads share out the pixels, unless reading all the weights would cost each far more. The
  // layers around then find their lines in the same core's cache.
  const Index result_bytes = shape_.groups * shape_.group_outputs * bytes_of(shape_.output_dtype());
  if (weight_bytes <= 2 * pixels * (pixel_bytes() + result_bytes)) {
    blocks = std::max(blocks, std::min(wanted, pixels / (2 * panels_.tile_pixels)));
    panel_parts_ = std::max<Index>(wanted / blocks, 1);
  } else {
    panel_parts_ = wanted;
  }
  panel_parts_ = std::min(panel_parts_, shape_.groups * panels_.count());
  blocks = std::max(blocks, divide_up(needed, panel_parts_));
  if (blocks > context.threads()) blocks = round_up(blocks, context.threads());

  streams_pixels_ = weights_stay && blocks > 1;
  cut_image(blocks, cache);
  tasks_ = {samples, line_parts_ * pixel_parts_ * panel_parts_, 1, tasks};
}

void DirectRoutine::cut_image(Index blocks, Index cache) {
  // Cutting the lines of a packed image packs their neighbours again, so only very long ones are
  // cut.
  const Index cuts = packs_input_ && shape_.height > 1
                         ? shape_.width * pixel_bytes() * shape_.vertical.taps / cache + 1
                         : blocks / shape_.height;
  pixel_parts_ = std::clamp<Index>(cuts, 1, divide_up(shape_.width, panels_.tile_pixels));
  const bool spans_lines = pixel_parts_ == 1 && lines_join(shape_.epilogue_operands, shape_.width);
  line_parts_ = spans_lines ? std::min(blocks, shape_.height) : shape_.height;
}

void DirectRoutine::place_segments() {
  const auto& [vertical, horizontal] = std::pair(shape_.vertical, shape_.horizontal);
  source_ = {nullptr, shape_.input.line_stride, shape_.input.pixel_stride};
  if (packs_input_) {
    source_ = {nullptr, footprint(horizontal, pixels_of(0)).size() * channels_, channels_};
    const Index lines = footprint(vertical, even_part(shape_.height, line_parts_, 0)).size();
    const Index overrun = segment_depth_ - shape_.group_inputs * segment_taps_;
    scratch.per_thread = TensorType{panels_.format.input, {lines, source_.line_stride}}.bytes() +
                         static_cast<std::size_t>(overrun * input_bytes_);
  }
  for (Index y = 0; y < vertical.taps; ++y) {
    for (Index x = 0; x < horizontal.taps; x += segment_taps_) {
      segment_offsets_.push_back(y * vertical.dilation * source_.line_stride +
                                 x * horizontal.dilation * source_.pixel_stride);
    }
  }
}

// The lines of taps that a block needs. With a dilation near the image's height, as in atrous
// pyramids, many lie wholly in the padding.
Range DirectRoutine::tap_lines_of(const OutputBlock& block) const {
  const SpatialAxis& vertical = shape_.vertical;
  Range taps = {0, vertical.taps};
  if (!padding_adds_nothing_ || vertical.dilation == 1) return taps;
  const auto is_padding = [&](Index tap) {
    return inside(vertical, lines_under(vertical, block.lines, tap)).size() == 0;
  };
  while (taps.size() > 1 && is_padding(taps.begin)) ++taps.begin;
  while (taps.size() > 1 && is_padding(taps.end - 1)) --taps.end;
  return taps;
}

// Packs the block's input if need be, and gives the address of the first input that it reads.
const std::byte* DirectRoutine::block_input(const RunContext& context, const OutputBlock& block,
                                            int thread) const {
  const Range lines = footprint(shape_.vertical, block.lines);
  if (!packs_input_) {
    const Index left = footprint(shape_.horizontal, block.pixels).begin;
    return shape_.input.address(context, {block.sample, lines.begin, left});
  }
  auto* packed = context.scratch_of<std::byte>(thread);
  if (shape_.vertical.dilation == 1) {
    pack_lines(context, block, lines, packed);
    return packed;
  }
  // No tap may read the lines between.
  const Range taps = tap_lines_of(block);
  for (Index tap = taps.begin, done = lines.begin; tap < taps.end; ++tap) {
    Range some = lines_under(shape_.vertical, block.lines, tap);
    some.begin = std::max(some.begin, std::exchange(done, some.end));
    pack_lines(context, block, some,
               packed + (some.begin - lines.begin) * source_.line_stride * input_bytes_);
  }
  return packed;
}

void DirectRoutine::pack_lines(const RunContext& context, const OutputBlock& block, Range lines,
                               std::byte* packed) const {
  const Range pixels = footprint(shape_.horizontal, block.pixels);
  const auto place = [&](Index y, Index x) {
    return packed + ((y - lines.begin) * source_.line_stride + (x - pixels.begin) * channels_) *
                        input_bytes_;
  };
  const auto pad_pixels = [&](Index y, Range some) {
    if (some.size() > 0) pad(context, place(y, some.begin), some.size() * channels_);
  };
  const Range real_lines = inside(shape_.vertical, lines);
  const Range real_pixels = inside(shape_.horizontal, pixels);
  const bool is_empty = real_lines.size() == 0 || real_pixels.size() == 0;
  for (Index y = lines.begin; y < lines.end; ++y) {
    if (is_empty || y < real_lines.begin || y >= real_lines.end) {
      pad_pixels(y, pixels);
    } else {
      pad_pixels(y, {pixels.begin, real_pixels.begin});
      pad_pixels(y, {real_pixels.end, pixels.end});
    }
  }
  if (is_empty) return;
  copy_in(shape_.input.address(context, {block.sample, real_lines.begin, real_pixels.begin}),
          place(real_lines.begin, real_pixels.begin), {real_lines.size(), real_pixels.size()});
}

void DirectRoutine::copy_in(const std::byte* source, std::byte* target,
                            Block lines_by_pixels) const {
  const ImageOperand& input = shape_.input;
  const auto [lines, pixels] = lines_by_pixels;
  const DType dtype = input.operand.dtype;
  if (is_float(dtype) && dtype == panels_.format.input) {
    StridedCopy(copies_, {dtype, {lines, pixels, channels_}},
                {input.line_stride, input.pixel_stride, input.channel_stride},
                {source_.line_stride, channels_, 1})
        .run_here(source, target);
    return;
  }
  const Index line_bytes = input.line_stride * bytes_of(dtype);
  for (Index y = 0; y < lines; ++y) {
    panels_.format.pack_input({{source + y * line_bytes, input.pixel_stride},
                               target + y * source_.line_stride * input_bytes_,
                               {pixels, channels_}});
  }
}

// Has the kernel prefetch the next block of the input or of the output, whichever is larger.
void DirectRoutine::set_prefetch(const RunContext& context, const OutputBlock& block, Index panels,
                                 GemmJob& job) const {
  const ImageOperand& input = shape_.input;
  const ImageOperand& output = shape_.epilogue_operands.front();
  const Index input_share = channels_ * shape_.vertical.stride * shape_.horizontal.stride;
  const bool follows_input =
      input.channel_stride == 1 && input_share >= shape_.groups * panels_.columns;
  const bool whole_lines = pixel_parts_ == 1;
  Position next{block.sample, whole_lines ? block.lines.end : block.lines.begin,
                whole_lines ? 0 : block.pixels.end};
  if (next.y == shape_.height || next.x == shape_.width) return;
  if (follows_input) {
    next = {block.sample, next.y * shape_.vertical.stride, next.x * shape_.horizontal.stride};
  }
  const ImageOperand& stream = follows_input ? input : output;
  job.prefetch = stream.address(context, next);
  job.prefetch_bytes_per_panel = job.pixels * stream.pixel_stride * bytes_of(stream.operand.dtype) *
                                 (follows_input ? input_share / channels_ : 1) / panels;
}

// `panels` are counted through all groups.
void DirectRoutine::run_block(const RunContext& context, const std::byte* weights, int thread,
                              const OutputBlock& block, Range panels, bool prefetches) const {
  const std::byte* input = block_input(context, block, thread);
  const Range taps = tap_lines_of(block);
  const Index line_segments = shape_.horizontal.taps / segment_taps_;
  GemmJob job{.input = {nullptr, source_.line_stride * shape_.vertical.stride,
                        source_.pixel_stride * shape_.horizontal.stride},
              .line_length = block.pixels.size(),
              .pixels = block.lines.size() * block.pixels.size(),
              .segment_offsets = segment_offsets_.data() + taps.begin * line_segments,
              .segments = taps.size() * line_segments,
              .segment_depth = segment_depth_,
              .ends_within_step = segment_depth_ > shape_.group_inputs * segment_taps_,
              .panel_vectors = panels_.vectors};
  if (prefetches) set_prefetch(context, block, panels.size(), job);
  const Index per_group = panels_.count();
  const Index cached_columns =
      std::max(divide_up(epilogue_results, job.pixels), panels_.job_width());
  Index per_call = has_unfused_epilogue_ ? divide_up(cached_columns, panels_.width()) : per_group;
  if (taps.size() < shape_.vertical.taps) per_call = 1;  // What is read of the panels has gaps.
  const Index column_bytes = depth_ * bytes_of(panels_.format.weights);
  const Index skipped_bytes = column_bytes / shape_.vertical.taps * taps.begin;  // Of each column.
  for (Index panel = panels.begin; panel < panels.end;) {
    const Index group = panel / per_group;
    const Index end = std::min({panel + per_call, (group + 1) * per_group, panels.end});
    const Index column = (panel - group * per_group) * panels_.width();
    job.input.data = input + group * shape_.group_inputs * input_bytes_;
    job.columns = std::min((end - panel) * panels_.width(), panels_.columns - column);
    job.weights = weights + (group * panels_.padded_columns() + column) * column_bytes +
                  round_up(job.columns, panels_.format.lanes) * skipped_bytes;
    multiply(
        context, job,
        {block.sample, block.lines.begin, block.pixels.begin, group * panels_.columns + column},
        thread);
    job.prefetch += (end - panel) * job.prefetch_bytes_per_panel;
    panel = end;
  }
}

}  // namespace falconet::cpu
