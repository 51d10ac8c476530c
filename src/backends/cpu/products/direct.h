// Direct convolution, and products with a constant matrix, in any number format.
//
// A task multiplies a band of pixels by some panels of weights. A band that meets padding, or that
// the kernel cannot read as it lies, is first copied into the thread's scratch, with its padding.
#pragma once

#include "backends/cpu/partition.h"
#include "backends/cpu/products/convolution.h"

namespace falconet::cpu {

class DirectRoutine : public Routine {
 protected:
  DirectRoutine(const Convolution& convolution, const GemmFormat& format,
                const StepContext& context);

  /// Packs each group with `pack_group`.
  Filter make_filter(const StepContext& context, Filter::Packer pack_group) const;
  void run_bands(const RunContext& context, const std::byte* weights) const;

  /// The most pixels in a job.
  Index band_pixels() const;
  /// With the padding of each segment.
  Index depth() const { return depth_; }

  Convolution shape_;
  Panels panels_;
  Index segment_taps_ = 1;
  /// Whether jobs should be small, so that their results are still in a near cache afterwards.
  bool revisits_results_ = false;
  /// Whether a line of taps may be left out where it reads only padding.
  bool padding_adds_nothing_ = false;

 private:
  // Whole lines, or a part of one.
  struct Band {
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
  void cut_image(Index bands, Index cache);
  void place_segments();
  Range tap_lines_of(const Band& band) const;
  const std::byte* fetch(const RunContext& context, const Band& band, int thread) const;
  void stage_lines(const RunContext& context, const Band& band, Range lines,
                   std::byte* staged) const;
  void copy_in(const std::byte* source, std::byte* target, Block lines_by_pixels) const;
  void look_ahead(const RunContext& context, const Band& band, Index panels, GemmJob& job) const;
  void run_band(const RunContext& context, const std::byte* weights, int thread, const Band& band,
                Range panels, bool looks_ahead) const;

  const VectorKernels& vectors_;
  Index channels_;
  Index input_bytes_;  // Of an element as the kernel reads it.
  Index segment_depth_ = 0;
  Index depth_ = 0;

  bool stages_ = false;
  bool streams_pixels_ = false;  // Whether the weights stay in cache while many bands pass.
  Image<const void> source_;     // The strides of the input, or of its staged copy.
  SmallVector<Index, 3> segment_offsets_;

  Index line_parts_ = 1;
  Index pixel_parts_ = 1;
  Index panel_parts_ = 1;
  Partition tasks_;
};

}  // namespace falconet::cpu
