// Direct convolution as an implicit GEMM, and MatMul with constant weights, in any number format.
//
// A task multiplies a block of pixels by some panels of weights. If a block's input meets padding,
// or the kernel cannot read it in place, it is first packed into the thread's scratch with its
// padding.
#pragma once

#include "backends/cpu/conv/convolution.h"
#include "backends/cpu/parallel_loop.h"

namespace falconet::cpu {

class DirectRoutine : public Routine {
 protected:
  DirectRoutine(const Convolution& convolution, const GemmFormat& format,
                const StepContext& context);

  /// Packs each group with `pack_group`.
  PackedWeights make_weights(const StepContext& context, PackedWeights::Packer pack_group) const;
  void run_blocks(const RunContext& context, const std::byte* weights) const;

  /// The most pixels in a job.
  Index block_pixels() const;
  /// With the padding of each segment.
  Index depth() const { return depth_; }

  Convolution shape_;
  Panels panels_;
  CopyKernels copies_;
  Index segment_taps_ = 1;
  /// If so, jobs are small, so that the rest of the epilogue finds their results in the cache.
  bool has_unfused_epilogue_ = false;
  /// Whether a line of taps may be left out where it reads only padding.
  bool padding_adds_nothing_ = false;

 private:
  // Whole lines, or a part of one.
  struct OutputBlock {
    Index sample;
    Range lines;
    Range pixels;
  };

  /// Runs the kernel. The job's first result is at this position.
  virtual void multiply(const RunContext& context, const GemmJob& job, const Position& at,
                        int thread) const = 0;
  /// Writes `count` inputs that stand for zero.
  virtual void pad(const RunContext& context, std::byte* inputs, Index count) const = 0;

  Index group_bytes() const;
  Range pixels_of(Index part) const;
  Index pixel_bytes() const;
  void choose_tasks(const StepContext& context);
  void cut_image(Index blocks, Index cache);
  void place_segments();
  Range tap_lines_of(const OutputBlock& block) const;
  const std::byte* block_input(const RunContext& context, const OutputBlock& block,
                               int thread) const;
  void pack_lines(const RunContext& context, const OutputBlock& block, Range lines,
                  std::byte* packed) const;
  void copy_in(const std::byte* source, std::byte* target, Block lines_by_pixels) const;
  void set_prefetch(const RunContext& context, const OutputBlock& block, Index panels,
                    GemmJob& job) const;
  void run_block(const RunContext& context, const std::byte* weights, int thread,
                 const OutputBlock& block, Range panels, bool prefetches) const;

  Index channels_;
  Index input_bytes_;  // Of an element as the kernel reads it.
  Index segment_depth_ = 0;
  Index depth_ = 0;

  bool packs_input_ = false;
  bool streams_pixels_ = false;  // Whether the weights stay in cache while many blocks pass.
  Image<const void> source_;     // The strides of the input, or of its packed copy.
  SmallVector<Index, 3> segment_offsets_;

  Index line_parts_ = 1;
  Index pixel_parts_ = 1;
  Index panel_parts_ = 1;
  ParallelLoop tasks_;
};

}  // namespace falconet::cpu
