// The kernels for AArch64 that read and write tensors of float16.
#include <limits>

#include "backends/cpu/kernels/arm/half_lanes.h"
#include "backends/cpu/kernels/arm/tunings.h"
#include "backends/cpu/kernels/conv/depthwise.h"
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/gemm/epilogue.h"
#include "backends/cpu/kernels/gemm/gemm.h"
#include "backends/cpu/kernels/gemm/pack_input.h"
#include "backends/cpu/kernels/sampling/pool.h"
#include "backends/cpu/kernels/winograd/squares.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

// The accumulators take all the registers. Where a sum is longer than one run, its total waits in
// memory.
template <typename M, int Rows, int Vectors>
class HalfSumsLoop {
 public:
  using Sums = float16x8_t[Rows][Vectors];

  FALCONET_INLINE static void add_segments(const GemmJob& job, WeightStream<Float16>& weights,
                                           const Float16* const (&rows)[Rows], Sums& sums) {
    using Steps = ByLaneLoop<M, Rows, Vectors>;
    Sums totals;
    bool has_totals = false;
    Index run = 0;
    for (Index segment = 0; segment < job.segments; ++segment) {
      const Index end = job.segment_offsets[segment] + job.segment_depth;
      for (Index k = job.segment_offsets[segment]; k < end; k += M::run_depth) {
        const Range depth = {k, std::min(k + M::run_depth, end)};
        if ((run += depth.size()) > M::run_depth) {
          if (std::exchange(has_totals, true)) add(totals, sums);
          set_aside(sums, totals);
          run = depth.size();
        }
        Steps::with_loads(job, [&](auto loads) FALCONET_INLINE {
          Steps::template add<loads>(depth, weights, rows, sums);
        });
      }
    }
    if (has_totals) add(totals, sums);
  }

 private:
  FALCONET_INLINE static void add(const Sums& totals, Sums& sums) {
    FALCONET_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      float16x8_t& sum = sums[i / Vectors][i % Vectors];
      sum = vaddq_f16(sum, totals[i / Vectors][i % Vectors]);
    }
  }

  FALCONET_INLINE static void set_aside(Sums& sums, Sums& totals) {
    FALCONET_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      totals[i / Vectors][i % Vectors] =
          std::exchange(sums[i / Vectors][i % Vectors], float16x8_t{});
    }
    __asm__("" : "+m"(totals));
  }
};

struct HalfSumsMicrokernel : HalfLanes, HalfProducts {
  using HalfProducts::multiply_add;

  static constexpr GemmTiles tiles = by_lane_tiles;
  static constexpr Index step_depth = 1;
  static constexpr double cycles = 0.5;

  template <int Rows, int Vectors>
  using Loop = HalfSumsLoop<HalfSumsMicrokernel, Rows, Vectors>;
};

struct HalfMaximum {
  static constexpr float identity = -std::numeric_limits<float>::infinity();
  static float16x8_t combine(float16x8_t a, float16x8_t b) { return vmaxq_f16(a, b); }
};

using HalfGemm = Gemm<HalfSumsMicrokernel, FloatEpilogue<HalfLanes>>;
using HalfWinograd = Winograd<HalfLanes, 2>;
constexpr GemmFormat half_format = gemm_format<HalfSumsMicrokernel, pack_floats<HalfProducts, 4>>;
constexpr LaneFormat half_lane_format = {HalfLanes::count};

}  // namespace

extern constinit const KernelTable fp16_tensors_kernels = {
    entry<kernel::gemm<Float16>, HalfGemm::run, half_format>(),
    tuned_for(cortex_a55, entry<kernel::gemm<Float16>, with_split_loads<HalfGemm>, half_format>()),
    entry<kernel::depthwise<Float16>, run_depthwise<HalfLanes>, half_lane_format>(),
    entry<kernel::max_pool<Float16>, ChannelPool<HalfLanes, HalfMaximum>::run>(),
    entry<kernel::winograd_input<Float16>, HalfWinograd::input>({.size = 2}),
    entry<kernel::winograd_output<Float16>, HalfWinograd::output>({.size = 2}),
    entry<kernel::winograd_direct<Float16>, HalfWinograd::direct>({.size = 2}),
};

}  // namespace falconet::cpu::FALCONET_ISA
