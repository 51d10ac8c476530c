// Weights that are mostly zeros, packed for the sparse kernels where those are the faster.
#pragma once

#include <optional>
#include <span>

#include "backends/cpu/conv/convolution.h"
#include "backends/cpu/kernels/sparse/kernels.h"

namespace falconet::cpu {

/// The windows of a chunk take their turns on one slice of the depth, while that is in the cache.
inline constexpr Index chunk_columns = 4 * window_columns;

/// The method that the sparse one has to beat.
struct DenseRival {
  const GemmFormat& format;
  DType weights;  ///< As it stores them.
};

/// All plans share the packed data.
class SparseWeights {
 public:
  /// Whether the layer is pointwise, and a sample of its weights has many equal ones. It is cheap.
  static bool may_suit(Index depth, const StepContext& context);

  /// Nothing if the rival is faster. No size of the input enters into that. Integer weights come
  /// with their zero points, and are refused if float32 could not hold their sums exactly.
  static std::optional<SparseWeights> pack(const Convolution& layer, const StepContext& context,
                                           const DenseRival& rival,
                                           std::span<const int> zero_points = {});

  Index slices() const { return slices_; }
  Range rows_of(Index slice) const { return even_part(depth_, slices_, slice); }
  /// `column` is a multiple of `window_columns`.
  SparseWindow window(Index column, Index slice) const;
  bool shares_rows() const;
  /// For one vector of pixels.
  double cycles() const;

 private:
  SparseWeights(Index depth, Index columns, const SparseFormat& format);

  Index depth_;
  Index columns_;
  Index slices_;
  PackedPtr packed_;
};

}  // namespace falconet::cpu
