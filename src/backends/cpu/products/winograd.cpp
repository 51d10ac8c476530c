// 3x3 convolution by Winograd's method, and the cost model that picks its tile.
//
// A block of tiles is transformed, multiplied by one matrix per tile position, and transformed
// back, a chunk of output channels at a time so that the products stay in cache.
#include <algorithm>

#include "backends/cpu/partition.h"
#include "backends/cpu/products/convolution.h"
#include "core/fail.h"

namespace falconet::cpu {
namespace {

// Wide enough to repay reading the transformed inputs again for each chunk.
constexpr Index chunk_columns = 64;

// The image that stands in for one whose size the model leaves open.
constexpr Index typical_side = 40;

// The cost model, fitted on Zen 3 and Sapphire Rapids.
constexpr double memory_floats_per_cycle = 1.3;  // For weights that no cache holds.
constexpr double unhidden_share = 0.25;  // Of loading or multiplying, whichever hides in the other.
constexpr double steps_per_sum = 5;      // Starting and storing a sum, in steps of depth.
constexpr double transform_cycles = 0.07;  // Per float, and per output along a tile's side.

Index positions_of(const WinogradKernels& method) {
  return (method.size + 2) * (method.size + 2);
}

// An odd number of cache lines, so that a tile's positions fall into different cache sets.
Index spread_stride(Index floats) {
  return (divide_up(floats, max_lanes) | 1) * max_lanes;
}

class WinogradRoutine final : public Routine {
 public:
  WinogradRoutine(const Convolution& convolution, const WinogradKernels& method,
                  const StepContext& context)
      : shape_(convolution),
        kernels_(context.kernels),
        method_(method),
        results_(convolution.results(context)),
        panels_(kernels_.products, shape_.group_outputs),
        positions_(positions_of(method)),
        depth_(shape_.group_inputs),
        chunks_(divide_up(panels_.count(), divide_up(chunk_columns, panels_.width()))),
        filter_(context, shape_.filter,
                message("winograd {}, panels of {}", method.size, panels_.width()),
                positions_ * depth_ * panels_.padded_columns(),
                [this](const HostView& weights, float* packed) { pack(weights, packed); }),
        tiles_across_(divide_up(shape_.width, method.size)),
        tiles_per_sample_(tiles_across_ * divide_up(shape_.height, method.size)),
        tiles_(shape_.samples() * tiles_per_sample_) {
    kernel = message("winograd {0}x{0}", method.size);
    choose_blocks(context);
  }

  void run(const RunContext& context) const override {
    const float* weights = filter_.prepare(context);
    if (shares_blocks_) {
      for (Index block = 0; block < blocks_; ++block)
        run_together(context, weights, tiles_of(block));
      return;
    }
    tasks_.run(context, [&](Index /*run*/, Range blocks, int thread) {
      for (Index block = blocks.begin; block < blocks.end; ++block) {
        run_alone(context, weights, tiles_of(block), context.scratch_of<float>(thread));
      }
    });
  }

 private:
  // The inputs are [position][tile][input channel], and the products of each chunk
  // [position][tile][output channel].
  struct Work {
    Index tiles;
    const float* weights;
    const float* inputs;
    float* products;
  };

  void run_alone(const RunContext& context, const float* weights, Range tiles,
                 float* inputs) const {
    float* products = inputs + positions_ * input_stride_;
    transform_inputs(context, tiles, inputs);
    for (Index chunk = 0; chunk < chunks_; ++chunk) {
      multiply({tiles.size(), weights, inputs, products}, chunk, {0, positions_});
      transform_outputs(context, tiles, products, chunk);
    }
  }

  // All threads take each of the three phases in turn, so that each reads only its own weights.
  void run_together(const RunContext& context, const float* weights, Range tiles) const {
    auto* inputs = reinterpret_cast<float*>(context.shared_scratch);
    const auto products_of = [&](Index chunk) {
      return inputs + positions_ * (input_stride_ + chunk * product_stride_);
    };
    const auto some_tiles = [&](Range part) {
      return Range{tiles.begin + part.begin, tiles.begin + part.end};
    };
    const Index threads = context.team.size();
    Partition(1, tiles.size(), 1, threads).run(context, [&](Index, Range part, int) {
      transform_inputs(context, some_tiles(part), inputs + part.begin * input_pitch_);
    });
    tasks_.run(context, [&](Index chunk, Range positions, int) {
      multiply({tiles.size(), weights, inputs, products_of(chunk)}, chunk, positions);
    });
    Partition(chunks_, tiles.size(), 1, threads).run(context, [&](Index chunk, Range part, int) {
      transform_outputs(context, some_tiles(part), products_of(chunk) + part.begin * product_pitch_,
                        chunk);
    });
  }

  // The longer chunks come last, so that a final panel narrower than a vector is never alone.
  Range columns_of(Index chunk) const {
    const Range panels = even_part(panels_.count(), chunks_, chunks_ - 1 - chunk);
    return {(panels_.count() - panels.end) * panels_.width(),
            std::min((panels_.count() - panels.begin) * panels_.width(), panels_.columns)};
  }

  Range tiles_of(Index block) const {
    const Index granule = panels_.tile_pixels;
    const Range granules = even_part(divide_up(tiles_, granule), blocks_, block);
    return {granules.begin * granule, std::min(granules.end * granule, tiles_)};
  }

  Position corner_of(Index tile) const {
    const Index place = tile % tiles_per_sample_;
    return {tile / tiles_per_sample_, place / tiles_across_ * method_.size,
            place % tiles_across_ * method_.size};
  }

  // [chunk][position][panel], the order in which they are read.
  void pack(const HostView& weights, float* packed) const {
    const Memory taps(TensorType{DType::f32, {9, depth_, panels_.width()}}.bytes());
    for (Index chunk = 0; chunk < chunks_; ++chunk) {
      const Range columns = columns_of(chunk);
      const Index position_stride = round_up(columns.size(), panels_.lanes) * depth_;
      for (Index column = columns.begin; column < columns.end; column += panels_.width()) {
        const Index count = std::min(panels_.width(), columns.end - column);
        panels_.pack(kernels_.vectors, some_outputs(weights, column, count), taps.as<float>());
        float* target = packed + (columns.begin * positions_ + column - columns.begin) * depth_;
        method_.weights(
            {taps.as<float>(), round_up(count, panels_.lanes) * depth_, target, position_stride});
      }
    }
  }

  // The weights are read once per block. A block should fit the second-level cache, unless the
  // weights are so large that reading them again would cost more than spilling it.
  void choose_blocks(const StepContext& context) {
    const Index granule = panels_.tile_pixels;
    input_pitch_ = round_up(depth_, panels_.lanes);
    product_pitch_ = divide_up(panels_.count(), chunks_) * panels_.width();
    const Index tile_bytes = positions_ * (input_pitch_ + product_pitch_) * Index{sizeof(float)};
    const Index fitting = static_cast<Index>(context.cache_bytes / 2) / tile_bytes;
    // With this many tiles, a block's own traffic equals that of the weights.
    const Index worthwhile = std::min(depth_, panels_.columns) / 4;
    const Index block_tiles = std::max({fitting, worthwhile, 2 * granule});
    blocks_ = std::max<Index>((tiles_ + block_tiles / 3) / block_tiles, 1);

    // A thread with blocks of its own reads all the weights, which too few tiles do not repay.
    // A block too long to go without a look at the deadline is cut up in the same way.
    const int threads = context.threads();
    const double cycles = panels_.cycles * static_cast<double>(positions_ * depth_ * tiles_);
    shares_blocks_ = (threads > 1 && tiles_ < threads * std::max(granule, worthwhile * 3 / 4)) ||
                     task_count(cycles / static_cast<double>(blocks_), 1) > 1;
    if (shares_blocks_) {
      blocks_ = divide_up(blocks_, threads);
      tasks_ = {chunks_, positions_, 1, task_count(cycles / static_cast<double>(blocks_), threads)};
    } else {
      blocks_ = std::min(round_up(blocks_, threads), divide_up(tiles_, granule));
      tasks_ = {1, blocks_, 1, threads > 1 ? blocks_ : task_count(cycles, 1)};
    }

    const Index most_tiles = tiles_of(0).size();
    input_stride_ = spread_stride(most_tiles * input_pitch_);
    product_stride_ = spread_stride(most_tiles * product_pitch_);
    const Index floats = input_stride_ + (shares_blocks_ ? chunks_ : 1) * product_stride_;
    (shares_blocks_ ? scratch.shared : scratch.per_thread) =
        TensorType{DType::f32, {positions_, floats}}.bytes();
  }

  void transform_inputs(const RunContext& context, Range tiles, float* inputs) const {
    const Index span = method_.size + 2;
    for (Index tile = tiles.begin; tile < tiles.end; ++tile, inputs += input_pitch_) {
      const Position corner = corner_of(tile);
      const Index top = corner.y - shape_.down.pad;
      const Index left = corner.x - shape_.across.pad;
      const Range lines = {std::max<Index>(-top, 0), std::min(shape_.down.input_size - top, span)};
      const Range pixels = {std::max<Index>(-left, 0),
                            std::min(shape_.across.input_size - left, span)};
      const Position first{corner.sample, top + lines.begin, left + pixels.begin};
      method_.input({shape_.input.image<const float>(context, first), lines, pixels, depth_, inputs,
                     input_stride_});
    }
  }

  void multiply(const Work& work, Index chunk, Range positions) const {
    const Range columns = columns_of(chunk);
    const Index padded = round_up(columns.size(), panels_.lanes);
    constexpr Index whole_row = 0;
    GemmJob job{.input = {nullptr, 0, input_pitch_},
                .line_length = work.tiles,
                .pixels = work.tiles,
                .segment_offsets = &whole_row,
                .segments = 1,
                .segment_depth = depth_,
                .panel_vectors = panels_.vectors,
                .columns = padded,
                .finish = {.output = {nullptr, 0, product_pitch_}}};
    for (Index position = positions.begin; position < positions.end; ++position) {
      job.input.data = work.inputs + position * input_stride_;
      job.weights = work.weights + (columns.begin * positions_ + position * padded) * depth_;
      job.finish.output.data = work.products + position * product_stride_;
      kernels_.products.gemm(job);
    }
  }

  // Tiles that lie side by side take the rest of the epilogue together.
  void transform_outputs(const RunContext& context, Range tiles, const float* products,
                         Index chunk) const {
    const Range columns = columns_of(chunk);
    Index run_start = corner_of(tiles.begin).x;
    for (Index tile = tiles.begin; tile < tiles.end; ++tile, products += product_pitch_) {
      Position at = corner_of(tile);
      at.channel = columns.begin;
      const Index lines = std::min(method_.size, shape_.height - at.y);
      const Index pixels = std::min(method_.size, shape_.width - at.x);
      method_.output(
          {products, product_stride_, lines, pixels, columns.size(), results_.finish(context, at)});
      const Index run_end = at.x + pixels;
      if (run_end < shape_.width && tile + 1 < tiles.end) continue;
      at.x = std::exchange(run_start, 0);
      results_.complete_lines(context, at, lines, run_end - at.x, columns.size());
    }
  }

  Convolution shape_;
  const Kernels& kernels_;
  WinogradKernels method_;
  Results results_;
  Panels panels_;
  Index positions_;
  Index depth_;
  Index chunks_;
  Filter filter_;
  Index tiles_across_;
  Index tiles_per_sample_;
  Index tiles_;

  Index blocks_ = 1;
  bool shares_blocks_ = false;  // Whether all threads work on one block at a time.
  Partition tasks_;
  Index input_pitch_ = 0;  // Between tiles.
  Index product_pitch_ = 0;
  Index input_stride_ = 0;  // Between positions.
  Index product_stride_ = 0;
};

bool applies(const Convolution& convolution, const StepContext& context) {
  const auto is_plain = [](const Slide& slide, Index outputs) {
    // Every tile must touch the image.
    return slide.taps == 3 && slide.stride == 1 && slide.dilation == 1 && slide.pad < 3 &&
           outputs - slide.pad <= slide.input_size;
  };
  const Index lanes = context.kernels.products.lanes;
  return is_plain(convolution.down, convolution.height) &&
         is_plain(convolution.across, convolution.width) && convolution.groups == 1 &&
         convolution.input.channel_stride == 1 && convolution.group_inputs >= lanes &&
         convolution.group_outputs >= lanes &&
         context.program.constant(context.step.inputs[1]) != nullptr;
}

// The cycles for one sample with tiles of this size, where size one is the direct method.
double estimate(const Convolution& convolution, const StepContext& context, Index size) {
  const bool fixed = context.program.sizes_are_fixed;
  const auto tiles =
      static_cast<double>(divide_up(fixed ? convolution.height : typical_side, size) *
                          divide_up(fixed ? convolution.width : typical_side, size));
  const Panels panels(context.kernels.products, convolution.group_outputs);
  const auto positions = static_cast<double>((size + 2) * (size + 2));
  const auto depth = static_cast<double>(convolution.group_inputs);
  const double weights = positions * depth * static_cast<double>(panels.padded_columns());
  const double multiplying =
      tiles * positions * (depth + (size > 1 ? steps_per_sum : 0)) * panels.cycles;
  const double loading = weights / memory_floats_per_cycle;
  const auto vectors = static_cast<double>(divide_up(convolution.group_inputs, panels.lanes) +
                                           divide_up(convolution.group_outputs, panels.lanes));
  const double per_vector = 1 + transform_cycles * static_cast<double>(size * panels.lanes);
  const double transforming = size > 1 ? tiles * vectors * positions * per_vector : 0;
  return std::max(multiplying, loading) + unhidden_share * std::min(multiplying, loading) +
         transforming;
}

}  // namespace

RoutinePtr make_winograd(const Convolution& convolution, const StepContext& context) {
  if (!applies(convolution, context)) return nullptr;
  const WinogradKernels* best = nullptr;
  double least = estimate(convolution, context, 1);
  for (const WinogradKernels& method : context.kernels.products.winograd) {
    const double cycles = estimate(convolution, context, method.size);
    if (cycles >= least) continue;
    best = &method;
    least = cycles;
  }
  if (best == nullptr) return nullptr;
  return std::make_unique<WinogradRoutine>(convolution, *best, context);
}

}  // namespace falconet::cpu
