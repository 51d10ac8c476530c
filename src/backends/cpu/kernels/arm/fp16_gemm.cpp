// The float16 GEMM kernel for AArch64 that gives float32.
#include <arm_neon.h>

#include "backends/cpu/kernels/arm/half_lanes.h"
#include "backends/cpu/kernels/arm/neon_lanes.h"
#include "backends/cpu/kernels/arm/tunings.h"
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/gemm/epilogue.h"
#include "backends/cpu/kernels/gemm/gemm.h"
#include "backends/cpu/kernels/gemm/pack_input.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

// These processors accumulate float16 products only in float16. After each run of depth, the
// accumulators are therefore widened and added to float32 ones. A run that overflows is computed
// again in float32.
template <typename M, int Rows, int Vectors>
class Fp16Loop {
 public:
  using Vector = NeonLanes::Vector;

  FALCONET_INLINE static void add_segments(const GemmJob& job, WeightStream<Float16>& weights,
                                           const Float16* const (&rows)[Rows],
                                           Vector (&sums)[Rows][Vectors]) {
    for (Index segment = 0; segment < job.segments; ++segment) {
      const Index end = job.segment_offsets[segment] + job.segment_depth;
      for (Index k = job.segment_offsets[segment]; k < end; k += M::run_depth) {
        const Range depth = {k, std::min(k + M::run_depth, end)};
        const Float16* const first_weights = weights.next;
        float16x8_t run[Rows][Steps::width] = {};
        Steps::with_loads(job, [&](auto loads) FALCONET_INLINE {
          Steps::template add<loads>(depth, weights, rows, run);
        });
        if (is_finite(run)) [[likely]] {
          widen_into(run, sums);
        } else {
          FALCONET_UNROLL
          for (int row = 0; row < Rows; ++row) {
            Vector wide[Vectors] =
                {};  // The sums stay in registers if nothing takes their address.
            add_in_floats(rows[row], depth, first_weights, wide);
            FALCONET_UNROLL
            for (int v = 0; v < Vectors; ++v) sums[row][v] += wide[v];
          }
        }
      }
    }
  }

 private:
  using Steps = ByLaneLoop<M, Rows, Vectors>;
  using Run = float16x8_t[Rows][Steps::width];

  FALCONET_INLINE static bool is_finite(const Run& run) {
    float16x8_t nan_if_infinite[Steps::width] = {};
    FALCONET_UNROLL
    for (int row = 0; row < Rows; ++row) {
      FALCONET_UNROLL
      for (int v = 0; v < Steps::width; ++v) {
        nan_if_infinite[v] = vfmaq_f16(nan_if_infinite[v], run[row][v], float16x8_t{});
      }
    }
    const float16x8_t all = vaddq_f16(nan_if_infinite[0], nan_if_infinite[Steps::width - 1]);
    return vmaxvq_u16(vreinterpretq_u16_f16(vabsq_f16(all))) == 0;
  }

  FALCONET_INLINE static void widen_into(const Run& run, Vector (&sums)[Rows][Vectors]) {
    FALCONET_UNROLL
    for (int row = 0; row < Rows; ++row) {
      FALCONET_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const float16x8_t both = run[row][v / 2];
        sums[row][v] += v % 2 == 0 ? vcvt_f32_f16(vget_low_f16(both)) : vcvt_high_f32_f16(both);
      }
    }
  }

  __attribute__((noinline)) static void add_in_floats(const Float16* inputs, Range depth,
                                                      const Float16* weights, Vector* sums) {
    for (Index k = depth.begin; k < depth.end; ++k) {
      const Vector input = vcvt_f32_f16(vreinterpret_f16_u16(vdup_n_u16(inputs[k].bits)));
      for (int v = 0; v < Vectors; ++v, weights += NeonLanes::count) {
        sums[v] = vfmaq_f32(sums[v], input, vcvt_f32_f16(load_as<float16x4_t>(weights)));
      }
    }
  }
};

struct HalfMicrokernel : NeonLanes, HalfProducts {
  using HalfProducts::multiply_add;

  // The registers hold a tile's sums in both widths.
  static constexpr GemmTiles tiles = {{{8, 0.35}, {6, 0.7}, {4, 0.7}, {4, 1}}};
  static constexpr Index step_depth = 4;
  static constexpr double cycles = 0.27;

  template <int Rows, int Vectors>
  using Loop = Fp16Loop<HalfMicrokernel, Rows, Vectors>;
};

using Fp16Gemm = Gemm<HalfMicrokernel, FloatEpilogue<NeonLanes>>;
constexpr GemmFormat fp16_format = gemm_format<HalfMicrokernel, pack_floats<HalfMicrokernel>>;

}  // namespace

extern constinit const KernelTable fp16_gemm_kernels = {
    entry<kernel::gemm_fp16, Fp16Gemm::run, fp16_format>(),
    tuned_for(cortex_a55, entry<kernel::gemm_fp16, with_split_loads<Fp16Gemm>, fp16_format>()),
};

}  // namespace falconet::cpu::FALCONET_ISA
