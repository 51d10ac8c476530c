// What a GPU can do, and what suits it, whichever API reaches it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/arithmetic.h"
#include "falconet/dtype.h"

namespace falconet::gpu {

enum class Family : std::uint8_t {
  desktop,
  adreno,
  mali,  ///< And the other mobile GPUs.
  host,  ///< A driver that runs on the CPU.
};

struct Traits {
  std::string hardware;        ///< As the driver calls it.
  std::string driver_version;  ///< Changes with every update of the driver.
  Family family = Family::desktop;
  Index units = 1;  ///< Compute units, which each run whole work groups.

  Index group_threads = 0;
  Index local_bytes = 0;
  Index buffer_bytes = 0;
  Index image_texels = 0;  ///< Zero if the device has no images.
  Index bindings = 0;      ///< Buffers in one kernel.
  /// The threads that can exchange registers. Zero if none can, or their number may vary.
  Index subgroup_threads = 0;
  /// These multiply the speed that the cost model expects of two kinds of GEMM.
  double local_memory_gain = 1;
  double winograd_gain = 1;

  bool half_arithmetic = false;
  bool byte_storage = false;   ///< Buffers of 8-bit elements,
  bool short_storage = false;  ///< and of 16-bit ones.
  bool byte_dots = false;      ///< An instruction for the dot product of four bytes.
  bool matrices = false;       ///< Cooperative matrices, as kernel_source.h describes them.
  bool long_integers = false;
  bool keeps_subnormals = false;  ///< Whether its float32 arithmetic promises to.

  /// Changes with the driver.
  std::string identity() const { return hardware + ", " + driver_version; }
  /// Whether kernels can read, write and compute with this type.
  bool handles(DType dtype) const;
  /// Adreno's texture cache is much faster than its path to plain buffers.
  bool prefers_images() const { return family == Family::adreno; }
  bool is_mobile() const { return family == Family::adreno || family == Family::mali; }
  /// The multiply-adds that take as long as a dispatch: from an H100, and for the others a guess.
  Index dispatch_overhead() const { return family == Family::desktop ? 32'000'000 : 2'000'000; }
};

/// For a GPU that is not a CPU, from its vendor's PCI number.
Family family_of_vendor(std::uint32_t vendor);

/// Holds a device to the limits and preferences of a cheap phone's GPU: "adreno" or "mali".
Traits limited_like(std::string_view phone, Traits traits);

}  // namespace falconet::gpu
