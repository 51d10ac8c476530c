// The kernels that sift candidates for TopK and for non-maximum suppression.
#pragma once

#include <array>
#include <compare>
#include <cstddef>

#include "backends/cpu/kernels/operands.h"

namespace falconet::cpu {

/// An element, with a key that is lower for those that come first.
struct Ranked {
  auto operator<=>(const Ranked&) const = default;

  std::uint64_t key;
  Index index;
};

/// Lists those of some contiguous elements whose keys are at most `bound`. NaN is the largest
/// value.
struct SiftJob {
  const std::byte* elements = nullptr;
  Range indices{};  ///< Of those elements.
  bool descending = false;
  std::uint64_t bound = 0;
  Ranked* list = nullptr;  ///< With room for all of them.
};

/// A box's top, left, bottom, right and area.
inline constexpr std::size_t box_fields = 5;

struct OverlapJob {
  std::array<float, box_fields> box{};
  Matrix<const float> others{};  ///< A row for each field.
  Index count = 0;
  float most_overlap = 0;
};

namespace kernel {

/// Gives how many it listed. It has variants `from` float32, float64, int32 and int64.
inline constexpr KernelKind<Index(const SiftJob&)> sift("sift");
/// Whether the box's intersection over union with any of the others exceeds `most_overlap`.
inline constexpr KernelKind<bool(const OverlapJob&)> overlaps("overlaps");

}  // namespace kernel

}  // namespace falconet::cpu
