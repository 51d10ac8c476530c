// Convolution by Winograd's method in any number format, and the cost model that picks its tile.
//
// A block of tiles is transformed, multiplied by one matrix per tile position, and transformed
// back, a chunk of output channels at a time so that the products stay in cache. With a dilation, a
// tile's pixels lie that far apart, and neighbouring tiles interleave. Tiles and blocks are
// numbered through all groups, and no block spans two. An ill-conditioned tile is convolved
// directly instead.
#pragma once

#include "backends/cpu/conv/convolution.h"
#include "backends/cpu/parallel_loop.h"

namespace falconet::cpu {

struct WinogradTile {
  Block outputs{1, 1};  ///< Lines by pixels.
  Index positions = 1;  ///< It is transformed to this many values for each channel and piece.
  Index pieces = 1;     ///< Of the filter. Each has the inputs again, as further channels.
  double effort = 0;    ///< Of the transforms, as the side of a square tile that costs as much.
  double overhead = 0;  ///< Cycles for each tile, however few its channels are.
};

/// For a 3x3 filter.
inline WinogradTile square_tile(Index size) {
  return {{size, size}, (size + 2) * (size + 2), 1, static_cast<double>(size)};
}

/// The direct method, as the cost model sees it.
inline WinogradTile direct_tile(const Convolution& convolution) {
  return {.positions = convolution.taps()};
}

/// Whether the operands allow the method, for kernels that take at least this many channels.
bool suits_winograd(const Convolution& convolution, const StepContext& context, Index channels);
bool suits_square_tiles(const Convolution& convolution, const StepContext& context);

/// For one sample.
double winograd_cycles(const Convolution& convolution, const GemmFormat& format,
                       const StepContext& context, const WinogradTile& tile);

class WinogradRoutine : public Routine {
 protected:
  /// Packs one panel of weights, to a matrix for each position that many elements apart.
  using PanelPacker = FunctionRef<void(const HostView& weights, std::byte* packed, Index stride)>;

  /// The part of an input tile that lies inside the image.
  struct InputTile {
    Position first;
    Range lines;
    Range pixels;
  };

  /// Where a tile's results go.
  struct OutputTile {
    Position first;
    Block lines_by_pixels;
    Index channels;
  };

  WinogradRoutine(const Convolution& convolution, const GemmFormat& format, DType products,
                  const WinogradTile& tile, const StepContext& context);

  /// The weights are constant, so `pack_panel` is not kept.
  PackedWeights make_weights(const StepContext& context, PanelPacker pack_panel) const;
  void run_tiles(const RunContext& context, const std::byte* weights) const;

  /// An operand as one tile sees it.
  template <typename T>
  Image<T> dilated(const Image<T>& image) const {
    return {image.data, image.line_stride * shape_.vertical.dilation,
            image.pixel_stride * shape_.horizontal.dilation};
  }

  Convolution shape_;
  Panels panels_;
  Index depth_;  ///< Of all pieces, in whole steps.
  Index positions_;

 private:
  // The inputs are [position][tile][input channel], and the products of each chunk
  // [position][tile][output channel].
  struct Work {
    Range tiles;
    const std::byte* weights;
    std::byte* inputs;
    std::byte* products;
    bool* is_well_conditioned;  // For each tile.
  };

  /// Gives whether the tile is well conditioned. If not, `convolve` computes its outputs.
  virtual bool transform_input(const RunContext& context, const InputTile& tile,
                               Matrix<void> positions) const = 0;
  virtual void multiply(const GemmJob& job, Matrix<void> products) const = 0;
  virtual void transform_output(const RunContext& context, Matrix<const void> positions,
                                const OutputTile& tile) const = 0;
  /// `weights` are one panel's, with a matrix for each position.
  virtual void convolve(const RunContext& /*context*/, const InputTile& /*inputs*/,
                        Matrix<const void> /*weights*/, const OutputTile& /*tile*/) const {}
  /// Is called for some tiles that lie side by side, or for one whose pixels are `dilation` apart.
  virtual void apply_unfused(const RunContext& /*context*/, const OutputTile& /*tiles*/,
                             Index /*dilation*/) const {}

  void run_alone(const RunContext& context, const std::byte* weights, Range tiles, Range chunks,
                 std::byte* memory) const;
  void run_together(const RunContext& context, const std::byte* weights, Range tiles) const;
  Work work_in(std::byte* memory, const std::byte* weights, Range tiles) const;
  Work part_of(Work work, Range some) const;
  Range columns_of(Index chunk) const;
  Index chunk_offset(Index group, Range columns) const;
  Range tiles_of(Index block) const;
  Index group_of(Index tile) const { return tile / tiles_; }
  Position corner_of(Index tile) const;
  Position corner_after(Position corner) const;
  InputTile inputs_of(const Position& corner, Index group) const;
  int threads_per_group(const StepContext& context) const;
  bool has_few_tiles(Index tiles, int threads) const;
  bool divide_columns(int threads);
  void choose_blocks(const StepContext& context);
  void transform_inputs(const RunContext& context, const Work& work) const;
  void set_prefetch(const RunContext& context, Range tiles, Index position, GemmJob& job) const;
  void multiply_positions(const RunContext& context, const Work& work, Index chunk,
                          Range positions) const;
  void transform_outputs(const RunContext& context, const Work& work, Index chunk) const;
  void convolve_chunk(const RunContext& context, const Work& work, Index tile, Range columns,
                      OutputTile outputs) const;

  WinogradTile tile_;
  Index element_bytes_;  // Of a transformed input, and of a weight.
  Index product_bytes_;
  Index tiles_per_line_;
  Index tiles_per_sample_;
  Index tiles_;  // Of one group, like the chunks and the blocks.

  Index chunks_;
  Index blocks_ = 1;
  Index column_parts_ = 1;      // Threads with a part each all transform the block's inputs.
  bool shares_blocks_ = false;  // Whether all threads work on one block at a time.
  bool streams_lines_ = false;  // Whether the weights stay in the cache while long lines pass.
  ParallelLoop tasks_;
  // In bytes.
  Index input_pitch_ = 0;  // Between tiles.
  Index product_pitch_ = 0;
  Index input_stride_ = 0;  // Between positions.
  Index product_stride_ = 0;
  Index flags_offset_ = 0;  // Of `Work::is_well_conditioned`, after the products.
};

}  // namespace falconet::cpu
