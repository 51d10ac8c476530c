// Which pixels each bin of a RegionPool reads, for the reference and the CPU. It allocates nothing.
#pragma once

#include "core/host_view.h"
#include "ir/sampling_primitives.h"

namespace falconet::reference {

/// One side of one bin.
class BinSide {
 public:
  struct Tap {
    Index pixel;
    double weight;
  };

  /// `axis` is 2 for the height or 3 for the width, in the shapes of the image and of the output.
  BinSide(const RegionPool& pool, const HostView& regions, const Shape& image, const Shape& output,
          int axis, Index region, Index bin);

  /// Throws if the bin is so large that its samples would take too long.
  void check() const;

  Index taps() const { return is_bilinear_ ? 2 * count_ : count_; }
  Tap tap(Index number) const;
  /// What an average divides by.
  double samples() const { return static_cast<double>(count_); }

 private:
  bool is_bilinear_;
  Index extent_;
  double bin_;
  double start_;   // Of the region, or for whole pixels of the bin.
  double length_;  // Of the bin.
  Index count_;    // Of samples, or of whole pixels.
};

}  // namespace falconet::reference
