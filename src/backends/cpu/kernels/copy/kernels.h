// The kernels that copy, transpose and select elements of any type. Strides count bytes, and
// elements may be unaligned.
#pragma once

#include <array>
#include <cstddef>

#include "backends/cpu/kernels/operands.h"

namespace falconet::cpu {

struct CopyAxis {
  Index count = 1;
  Index from = 0;
  Index to = 0;
};

/// Any strides work. It is fastest when the columns are the target's innermost axis, and the rows
/// are the source's if that is another.
struct CopyJob {
  const std::byte* source = nullptr;
  std::byte* target = nullptr;
  Index size = 0;  ///< Of an element: 1, 2, 4 or 8.
  CopyAxis layers{};
  CopyAxis rows{};
  CopyAxis columns{};
  /// Whether long rows are written with non-temporal stores. The caller then fences.
  bool non_temporal = false;
};

/// Several axes that are iterated as one flat index, the innermost first.
struct JoinedAxes {
  static constexpr int capacity = 6;

  std::array<CopyAxis, capacity> axes{};
  Range part{};  ///< Of the flat index.
};

/// The fewest contiguous bytes that a TransposeJob has on either side.
inline constexpr Index least_joined_bytes = 32;

/// A transposition over any number of axes. The rows have no gaps in the source, nor the columns in
/// the target.
struct TransposeJob {
  const std::byte* source = nullptr;
  std::byte* target = nullptr;
  Index size = 0;
  JoinedAxes rows{};
  JoinedAxes columns{};
};

/// The most bytes in a pixel of a MaskedCopyJob.
inline constexpr Index max_masked_pixel = 32;

/// Selects between two sources by a mask of bytes, over rows of pixels. The target may be one of
/// the sources.
struct MaskedCopyJob {
  struct Source {
    Matrix<const std::byte> pixels{};
    bool is_broadcast = false;  ///< One pixel stands for all.
  };

  Matrix<const std::byte> mask{};
  Source if_set{};
  Source if_clear{};
  Matrix<std::byte> target{};
  Block block{};
  Index pixel_bytes = 0;
  Index bytes_per_flag = 0;  ///< How many of them one byte of the mask decides.
};

namespace kernel {

inline constexpr KernelKind<void(const CopyJob&)> copy("copy");
/// Portable code lacks it.
inline constexpr KernelKind<void(const TransposeJob&)> transpose("transpose");
inline constexpr KernelKind<void(const MaskedCopyJob&)> masked_copy("masked_copy");

}  // namespace kernel

}  // namespace falconet::cpu
