#include "backends/cpu/winograd/winograd.h"

#include <algorithm>

#include "core/fail.h"

namespace falconet::cpu {
namespace {

// Wide enough to repay reading the transformed inputs again for each chunk.
constexpr Index chunk_columns = 64;

// The unfused epilogue runs after about this many results, while they are still in the cache.
constexpr Index epilogue_values = 8192;

// The image that stands in for one whose size the model leaves open.
constexpr Index typical_side = 40;
// The same for a sound, in values: a network shortens it as it adds channels.
constexpr Index typical_sound = 1 << 16;
// Such an image may be smaller than a tile with a wider dilation.
constexpr Index most_dilation_at_any_size = 4;

// Threads repeat the input transform rather than exchange its results, up to this share of the
// work.
constexpr double most_repeated_share = 0.3;

// The cost model, fitted on Zen 3 and Sapphire Rapids.
constexpr double memory_bytes_per_cycle = 5.2;  // For weights that no cache holds.
constexpr double unhidden_share = 0.25;         // Of the shorter of loading and multiplying.
constexpr double steps_per_sum = 5;             // Starting and storing a sum, in steps of depth.
constexpr double transform_cycles = 0.07;       // Per value, and per output along a tile's side.

// An odd number of cache lines, so that a tile's positions fall into different cache sets.
Index padded_stride(Index bytes) {
  constexpr auto line = static_cast<Index>(memory_alignment);
  return (divide_up(bytes, line) | 1) * line;
}

// Along an axis, each run of `size * dilation` outputs holds `dilation` tiles.
Index tiles_along(Index outputs, Index size, Index dilation) {
  const Index run = size * dilation;
  return outputs / run * dilation + std::min(dilation, outputs % run);
}

Index first_output(Index tile, Index size, Index dilation) {
  return dilation == 1 ? tile * size : tile / dilation * size * dilation + tile % dilation;
}

// Which of `count` positions, `dilation` apart from `first` on, lie in [0, end).
Range places_inside(Index first, Index count, Index dilation, Index end) {
  const auto steps = [&](Index distance) {
    return dilation == 1 ? distance : divide_up(distance, dilation);
  };
  return {first < 0 ? steps(-first) : 0, std::min(steps(end - first), count)};
}

// To transform one vector of one tile position.
double cycles_per_transform(const GemmFormat& format, const WinogradTile& tile) {
  return 1 + transform_cycles * tile.effort * static_cast<double>(format.lanes);
}

}  // namespace

bool suits_winograd(const Convolution& convolution, const StepContext& context, Index channels) {
  return convolution.input.channel_stride == 1 && convolution.group_inputs >= channels &&
         convolution.group_outputs >= channels &&
         context.program.constant(context.step.inputs[1]) != nullptr;
}

bool suits_square_tiles(const Convolution& convolution, const StepContext& context) {
  const auto is_plain = [&](const SpatialAxis& axis, Index outputs) {
    if (axis.taps != 3 || axis.stride != 1) return false;
    // Every tile must touch the image.
    if (axis.dilation == 1) return axis.pad < 3 && outputs - axis.pad <= axis.input_size;
    return (axis.pad == 0 || axis.pad == axis.dilation) && outputs <= axis.input_size &&
           (context.program.sizes_are_fixed || axis.dilation <= most_dilation_at_any_size);
  };
  return is_plain(convolution.vertical, convolution.height) &&
         is_plain(convolution.horizontal, convolution.width);
}

double winograd_cycles(const Convolution& convolution, const GemmFormat& format,
                       const StepContext& context, const WinogradTile& tile) {
  Block image{convolution.height, convolution.width};
  if (!context.program.sizes_are_fixed) {
    const Index length = divide_up(typical_sound, convolution.groups * convolution.group_inputs);
    image = convolution.vertical.taps == 1 ? Block{1, length} : Block{typical_side, typical_side};
  }
  const auto tiles = static_cast<double>(
      tiles_along(image.rows, tile.outputs.rows, convolution.vertical.dilation) *
      tiles_along(image.columns, tile.outputs.columns, convolution.horizontal.dilation));
  const Panels panels(format, convolution.group_outputs);
  const bool transforms = tile.effort > 0;
  const auto positions = static_cast<double>(tile.positions);
  const auto depth = static_cast<double>(tile.pieces * convolution.group_inputs);
  const double weight_bytes =
      positions * depth * static_cast<double>(panels.padded_columns() * bytes_of(format.weights));
  const double multiplying =
      tiles * positions * (depth + (transforms ? steps_per_sum : 0)) * panels.cycles;
  const double loading = weight_bytes / memory_bytes_per_cycle;
  const auto vectors =
      static_cast<double>(tile.pieces * divide_up(convolution.group_inputs, format.lanes) +
                          divide_up(convolution.group_outputs, format.lanes));
  const double transforming =
      transforms ? tiles * vectors * positions * cycles_per_transform(format, tile) : 0;
  return std::max(multiplying, loading) + unhidden_share * std::min(multiplying, loading) +
         transforming + tiles * tile.overhead;
}

WinogradRoutine::WinogradRoutine(const Convolution& convolution, const GemmFormat& format,
                                 DType products, const WinogradTile& tile,
                                 const StepContext& context)
    : shape_(convolution),
      panels_(format, shape_.group_outputs),
      depth_(round_up(tile.pieces * shape_.group_inputs, format.step_depth)),
      positions_(tile.positions),
      tile_(tile),
      element_bytes_(bytes_of(format.input)),
      product_bytes_(bytes_of(products)),
      tiles_per_line_(tiles_along(shape_.width, tile.outputs.columns, shape_.horizontal.dilation)),
      tiles_per_sample_(tiles_per_line_ *
                        tiles_along(shape_.height, tile.outputs.rows, shape_.vertical.dilation)),
      tiles_(shape_.samples() * tiles_per_sample_),
      chunks_(divide_up(panels_.count(), divide_up(chunk_columns, panels_.width()))) {
  // The chunks shape the packed weights, so they must not depend on the batch size.
  const int threads = threads_per_group(context);
  if (context.program.sizes_are_fixed && has_few_tiles(tiles_per_sample_, threads)) {
    const Index whole_panels = panels_.columns / panels_.width();
    chunks_ = std::max(chunks_, std::min(round_up(chunks_, threads), whole_panels));
  }
  kernel = message("winograd {}x{}", tile.outputs.rows, tile.outputs.columns);
  if (format.input != DType::f32) kernel += message(" of {}", format.weights);
  choose_blocks(context);
}

// [group][chunk][position][panel], the order in which they are read.
PackedWeights WinogradRoutine::make_weights(const StepContext& context,
                                            PanelPacker pack_panel) const {
  const auto pack = [this, pack_panel](const HostView& weights, std::byte* packed) {
    for (Index chunk = 0; chunk < shape_.groups * chunks_; ++chunk) {
      const Index group = chunk / chunks_;
      const Range columns = columns_of(chunk % chunks_);
      for (Index column = columns.begin; column < columns.end; column += panels_.width()) {
        pack_panel(weights.part(0, group * panels_.columns + column,
                                std::min(panels_.width(), columns.end - column)),
                   packed + chunk_offset(group, columns) +
                       (column - columns.begin) * depth_ * element_bytes_,
                   round_up(columns.size(), panels_.format.lanes) * depth_);
      }
    }
  };
  return {context, shape_.filter,
          message("{} in {} positions, {} groups of {} chunks, panels of {} {}", kernel, positions_,
                  shape_.groups, chunks_, panels_.width(), panels_.format.weights),
          chunk_offset(shape_.groups, {}), pack};
}

// In bytes of packed weights.
Index WinogradRoutine::chunk_offset(Index group, Range columns) const {
  return (group * panels_.padded_columns() + columns.begin) * positions_ * depth_ * element_bytes_;
}

void WinogradRoutine::run_tiles(const RunContext& context, const std::byte* weights) const {
  if (shares_blocks_) {
    for (Index block = 0; block < shape_.groups * blocks_; ++block) {
      run_together(context, weights, tiles_of(block));
    }
    return;
  }
  tasks_.run(context, [&](Index part, Range blocks, int thread) {
    for (Index block = blocks.begin; block < blocks.end; ++block) {
      run_alone(context, weights, tiles_of(block), even_part(chunks_, column_parts_, part),
                context.scratch_of<std::byte>(thread));
    }
  });
}

void WinogradRoutine::run_alone(const RunContext& context, const std::byte* weights, Range tiles,
                                Range chunks, std::byte* memory) const {
  const Work work = work_in(memory, weights, tiles);
  transform_inputs(context, work);
  for (Index chunk = chunks.begin; chunk < chunks.end; ++chunk) {
    multiply_positions(context, work, chunk, {0, positions_});
    transform_outputs(context, work, chunk);
  }
}

// All threads take each of the three phases in turn, so that each reads only its own weights.
void WinogradRoutine::run_together(const RunContext& context, const std::byte* weights,
                                   Range tiles) const {
  const auto work_of = [&](Index chunk) {
    Work work = work_in(context.shared_scratch, weights, tiles);
    work.products += chunk * positions_ * product_stride_;
    return work;
  };
  const Index threads = context.team.size();
  ParallelLoop(1, tiles.size(), 1, threads).run(context, [&](Index, Range some, int) {
    transform_inputs(context, part_of(work_of(0), some));
  });
  tasks_.run(context, [&](Index chunk, Range positions, int) {
    multiply_positions(context, work_of(chunk), chunk, positions);
  });
  ParallelLoop(chunks_, tiles.size(), 1, threads).run(context, [&](Index chunk, Range some, int) {
    transform_outputs(context, part_of(work_of(chunk), some), chunk);
  });
}

WinogradRoutine::Work WinogradRoutine::work_in(std::byte* memory, const std::byte* weights,
                                               Range tiles) const {
  return {tiles, weights, memory, memory + positions_ * input_stride_,
          reinterpret_cast<bool*>(memory + flags_offset_)};
}

// `some` counts from the work's first tile.
WinogradRoutine::Work WinogradRoutine::part_of(Work work, Range some) const {
  work.tiles = {work.tiles.begin + some.begin, work.tiles.begin + some.end};
  work.inputs += some.begin * input_pitch_;
  work.products += some.begin * product_pitch_;
  work.is_well_conditioned += some.begin;
  return work;
}

// The longer chunks come last, so that a final panel narrower than a vector is never alone.
Range WinogradRoutine::columns_of(Index chunk) const {
  const Range panels = even_part(panels_.count(), chunks_, chunks_ - 1 - chunk);
  return {(panels_.count() - panels.end) * panels_.width(),
          std::min((panels_.count() - panels.begin) * panels_.width(), panels_.columns)};
}

Range WinogradRoutine::tiles_of(Index block) const {
  const Index granule = panels_.tile_pixels;
  const Range granules = even_part(divide_up(tiles_, granule), blocks_, block % blocks_);
  const Index first = block / blocks_ * tiles_;
  return {first + granules.begin * granule, first + std::min(granules.end * granule, tiles_)};
}

Position WinogradRoutine::corner_of(Index tile) const {
  const Index place = tile % tiles_per_sample_;
  return {tile % tiles_ / tiles_per_sample_,
          first_output(place / tiles_per_line_, tile_.outputs.rows, shape_.vertical.dilation),
          first_output(place % tiles_per_line_, tile_.outputs.columns, shape_.horizontal.dilation)};
}

// The same for the next tile of a block, without dividing.
Position WinogradRoutine::corner_after(Position corner) const {
  // Gives whether the axis starts again.
  const auto advance = [](Index& first, Index size, Index dilation,
                          Index end) __attribute__((always_inline)) {
    const Index phase = dilation == 1 ? 0 : first % dilation;
    first += phase + 1 < dilation && first + 1 < end ? 1 : size * dilation - phase;
    if (first >= end) first = 0;
    return first == 0;
  };
  if (advance(corner.x, tile_.outputs.columns, shape_.horizontal.dilation, shape_.width) &&
      advance(corner.y, tile_.outputs.rows, shape_.vertical.dilation, shape_.height)) {
    ++corner.sample;
  }
  return corner;
}

// The fewest parts to cut each group into that leave the threads idle for at most a fifth of the
// time.
int WinogradRoutine::threads_per_group(const StepContext& context) const {
  Index parts = divide_up(context.threads(), shape_.groups);
  while (5 * parts * shape_.groups < 4 * round_up(parts * shape_.groups, context.threads()))
    ++parts;
  return static_cast<int>(parts);
}

// A thread with blocks of its own reads all the weights, which too few tiles do not repay.
bool WinogradRoutine::has_few_tiles(Index tiles, int threads) const {
  const Index repaying = std::min(depth_, panels_.columns) * 3 / 16;
  return threads > 1 && tiles < threads * std::max(panels_.tile_pixels, repaying);
}

// Gives each thread some chunks, if that wastes little. They then meet only at the end.
bool WinogradRoutine::divide_columns(int threads) {
  const Index parts = std::min<Index>(threads, chunks_);
  const Index blocks = divide_up(threads, parts);
  const Index most_panels = divide_up(chunks_, parts) * divide_up(panels_.count(), chunks_);
  const Index granules = divide_up(tiles_, panels_.tile_pixels);
  const double multiplying = panels_.cycles * static_cast<double>(panels_.format.lanes);
  const double longest =
      (multiplying * static_cast<double>(std::min(most_panels, panels_.count())) /
           static_cast<double>(panels_.count()) +
       cycles_per_transform(panels_.format, tile_)) *
      static_cast<double>(divide_up(granules, blocks)) / static_cast<double>(granules);
  const double even = (multiplying + cycles_per_transform(panels_.format, tile_)) / threads;
  if (parts * blocks != threads || longest > even * (1 + most_repeated_share)) return false;
  column_parts_ = parts;
  return true;
}

// The weights are read once per block. A block should fit the L2 cache, unless the
// weights are so large that reading them again would cost more than spilling it.
void WinogradRoutine::choose_blocks(const StepContext& context) {
  const Index granule = panels_.tile_pixels;
  input_pitch_ = round_up(depth_, panels_.format.lanes) * element_bytes_;
  product_pitch_ = divide_up(panels_.count(), chunks_) * panels_.width() * product_bytes_;
  Index tile_bytes = positions_ * (input_pitch_ + product_pitch_);
  streams_lines_ = shape_.height == 1 && shape_.groups == 1 && chunks_ == 1 &&
                   chunk_offset(1, {}) <= static_cast<Index>(context.cache_bytes / 2);
  if (streams_lines_) {
    const Index channels = depth_ + std::ssize(shape_.epilogue_operands) * panels_.columns;
    tile_bytes += 2 * tile_.outputs.columns * channels * element_bytes_;
  }
  const Index fitting = static_cast<Index>(context.cache_bytes / 2) / tile_bytes;
  // With this many tiles, a block's own traffic equals that of the weights.
  const Index worthwhile = std::min(depth_, panels_.columns) / 4;
  const Index block_tiles = std::max({fitting, worthwhile, 2 * granule});
  blocks_ = std::max<Index>((tiles_ + block_tiles / 3) / block_tiles, 1);

  // A block too long to go without checking the deadline is shared too.
  const int threads = context.threads();
  const int group_threads = threads_per_group(context);
  const double cycles = panels_.cycles * static_cast<double>(positions_ * depth_ * tiles_);
  shares_blocks_ = task_count(cycles / static_cast<double>(blocks_), 1) > 1 ||
                   (has_few_tiles(tiles_, group_threads) && !divide_columns(group_threads));
  if (shares_blocks_) {
    blocks_ = divide_up(blocks_, threads);
    tasks_ = {chunks_, positions_, 1, task_count(cycles / static_cast<double>(blocks_), threads)};
  } else {
    blocks_ =
        std::min(round_up(blocks_, group_threads / column_parts_), divide_up(tiles_, granule));
    const Index all_blocks = shape_.groups * blocks_;
    tasks_ = {column_parts_, all_blocks, 1,
              threads > 1 ? column_parts_ * all_blocks
                          : task_count(cycles * static_cast<double>(shape_.groups), 1)};
  }

  const Index most_tiles = tiles_of(0).size();
  input_stride_ = padded_stride(most_tiles * input_pitch_);
  product_stride_ = padded_stride(most_tiles * product_pitch_);
  const Index bytes = input_stride_ + (shares_blocks_ ? chunks_ : 1) * product_stride_;
  // Products may be read a vector beyond their end, into the flags.
  flags_offset_ = static_cast<Index>(TensorType{DType::u8, {positions_, bytes}}.bytes());
  (shares_blocks_ ? scratch.shared : scratch.per_thread) =
      static_cast<std::size_t>(flags_offset_ + round_up(most_tiles, memory_alignment));
}

WinogradRoutine::InputTile WinogradRoutine::inputs_of(const Position& corner, Index group) const {
  const SpatialAxis& vertical = shape_.vertical;
  const SpatialAxis& horizontal = shape_.horizontal;
  const Index top = corner.y * vertical.stride - vertical.pad;
  const Index left = corner.x * horizontal.stride - horizontal.pad;
  const auto places = [](const SpatialAxis& axis, Index first, Index outputs) {
    return places_inside(first, (outputs - 1) * axis.stride + axis.taps, axis.dilation,
                         axis.input_size);
  };
  const Range lines = places(vertical, top, tile_.outputs.rows);
  const Range pixels = places(horizontal, left, tile_.outputs.columns);
  const Position first{corner.sample, top + lines.begin * vertical.dilation,
                       left + pixels.begin * horizontal.dilation, group * shape_.group_inputs};
  return {first, lines, pixels};
}

void WinogradRoutine::transform_inputs(const RunContext& context, const Work& work) const {
  const Index stride = input_stride_ / element_bytes_;
  const Index group = group_of(work.tiles.begin);
  Position corner = corner_of(work.tiles.begin);
  for (Index i = 0; i < work.tiles.size(); ++i, corner = corner_after(corner)) {
    work.is_well_conditioned[i] = transform_input(context, inputs_of(corner, group),
                                                  {work.inputs + i * input_pitch_, stride});
  }
}

// The GEMM of each position takes on a share of the block's outputs and their epilogue's operands,
// or of the next block's inputs, which the transforms would otherwise wait for.
void WinogradRoutine::set_prefetch(const RunContext& context, Range tiles, Index position,
                                   GemmJob& job) const {
  const Index streams = std::ssize(shape_.epilogue_operands) + 1;
  const Index stream = position % streams;
  const Index shares = divide_up(positions_ - stream, streams);
  const bool is_input = stream == streams - 1;
  const ImageOperand& operand =
      is_input ? shape_.input : shape_.epilogue_operands[static_cast<std::size_t>(stream)];
  const Index step = is_input ? shape_.horizontal.stride : 1;
  const Index pixels = tiles.size() * tile_.outputs.columns;
  Position at = corner_of(tiles.begin);
  at.x += (is_input ? pixels : 0) + pixels * (position / streams) / shares;
  if (at.x >= shape_.width) return;
  at.x *= step;
  job.prefetch = operand.address(context, at);
  job.prefetch_bytes_per_panel =
      divide_up(pixels * step * operand.pixel_stride * bytes_of(operand.operand.dtype),
                shares * panels_.count());
}

void WinogradRoutine::multiply_positions(const RunContext& context, const Work& work, Index chunk,
                                         Range positions) const {
  const Range columns = columns_of(chunk);
  const Index padded = round_up(columns.size(), panels_.format.lanes);
  constexpr Index whole_row = 0;
  GemmJob job{.input = {nullptr, 0, input_pitch_ / element_bytes_},
              .line_length = work.tiles.size(),
              .pixels = work.tiles.size(),
              .segment_offsets = &whole_row,
              .segments = 1,
              .segment_depth = depth_,
              .panel_vectors = panels_.vectors,
              .columns = padded};
  const std::byte* weights = work.weights + chunk_offset(group_of(work.tiles.begin), columns);
  for (Index position = positions.begin; position < positions.end; ++position) {
    job.input.data = work.inputs + position * input_stride_;
    job.weights = weights + position * padded * depth_ * element_bytes_;
    if (streams_lines_) set_prefetch(context, work.tiles, position, job);
    multiply(job, {work.products + position * product_stride_, product_pitch_ / product_bytes_});
  }
}

void WinogradRoutine::transform_outputs(const RunContext& context, const Work& work,
                                        Index chunk) const {
  const Range tiles = work.tiles;
  const std::byte* products = work.products;
  const Range columns = columns_of(chunk);
  Position corner = corner_of(tiles.begin);
  corner.channel = group_of(tiles.begin) * shape_.group_outputs + columns.begin;
  const Index stride = product_stride_ / product_bytes_;
  const Index dilation = shape_.horizontal.dilation;
  const Index span = tile_.outputs.columns * dilation;  // Of the tiles that interleave.
  Index pending = 0;  // How many pixels still lack the rest of their epilogue.
  for (Index tile = tiles.begin; tile < tiles.end; ++tile, products += product_pitch_) {
    Position at = std::exchange(corner, corner_after(corner));
    const Index lines =
        places_inside(at.y, tile_.outputs.rows, shape_.vertical.dilation, shape_.height).end;
    const Index pixels = places_inside(at.x, tile_.outputs.columns, dilation, shape_.width).end;
    const OutputTile outputs{at, {lines, pixels}, columns.size()};
    if (work.is_well_conditioned[tile - tiles.begin]) {
      transform_output(context, {products, stride}, outputs);
    } else {
      convolve_chunk(context, work, tile, columns, outputs);
    }
    const Index phase = dilation > 1 ? at.x % span : 0;
    const Index left = at.x - phase;
    const Index later = std::min(dilation, shape_.width - left) - 1 - phase;
    if (tile - phase < tiles.begin || tile + later >= tiles.end) {  // Another block has neighbours.
      apply_unfused(context, outputs, dilation);
      continue;
    }
    if (later > 0) continue;
    const Index right = std::min(left + span, shape_.width);
    pending += right - left;
    const bool goes_on =
        right < shape_.width && tile + std::min(dilation, shape_.width - right) < tiles.end;
    if (goes_on && pending * lines * columns.size() < epilogue_values) continue;
    at.x = right - pending;
    apply_unfused(context, {at, {lines, std::exchange(pending, 0)}, columns.size()}, 1);
  }
}

void WinogradRoutine::convolve_chunk(const RunContext& context, const Work& work, Index tile,
                                     Range columns, OutputTile outputs) const {
  const std::byte* weights = work.weights + chunk_offset(group_of(tile), columns);
  const Index stride = round_up(columns.size(), panels_.format.lanes) * depth_;
  for (Index column = 0; column < columns.size(); column += panels_.width()) {
    outputs.channels = std::min(panels_.width(), columns.size() - column);
    convolve(context, inputs_of(outputs.first, group_of(tile)),
             {weights + column * depth_ * element_bytes_, stride}, outputs);
    outputs.first.channel += outputs.channels;
  }
}

}  // namespace falconet::cpu
