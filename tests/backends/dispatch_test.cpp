// Which kernels each processor gets. Selection runs no kernel, so any machine can check them all.
#include <gmock/gmock.h>

#include "backends/cpu/backend.h"
#include "backends/cpu/isa.h"
#include "backends/cpu/kernels/integers/kernels.h"

namespace falconet::testing {
namespace {

using cpu::CpuFeatures;
using enum platform::CpuFeature;

// The reported `isa`, and the targets of the GEMM kernels for float32, int8, fp16 and bf16.
std::string kernels_for(CpuFeatures instructions, std::string_view cap = {},
                        std::uint64_t core = 0) {
  if (!cap.empty()) instructions = instructions & cpu::isa_mask(cap, "max_isa");
  const CpuFeatures features = instructions | platform::pipeline_features(core);
  const cpu::Kernels kernels(cpu::list_kernels(), features);
  std::string text = cpu::make_backend({.features = features})->isa() + ":";
  namespace kind = cpu::kernel;
  for (const cpu::KernelName* name : {&kind::gemm<float>.name, &kind::integer_gemm.name,
                                      &kind::gemm_fp16.name, &kind::gemm_bf16.name}) {
    if (const cpu::ListedKernel* found = kernels.find_listed(*name, {})) {
      text.append(" ").append(found->entry->target->name);
    }
  }
  return text;
}

#if defined(__x86_64__)

constexpr CpuFeatures alder_lake = {avx2, avx_vnni};
constexpr CpuFeatures cooper_lake = {avx2, avx512, avx512_vnni, avx512_bf16};
constexpr CpuFeatures zen5 = cooper_lake | CpuFeatures{avx_vnni, fast_bf16_dot};

TEST(Dispatch, EachProcessorGetsItsWidestKernels) {
  EXPECT_EQ(kernels_for({}), "portable: portable portable");
  EXPECT_EQ(kernels_for({avx2}), "avx2: avx2 avx2");
  EXPECT_EQ(kernels_for(alder_lake), "avx2_vnni: avx2 avx2_vnni");
  EXPECT_EQ(kernels_for({avx2, avx512}), "avx512: avx512 avx512");
  EXPECT_EQ(kernels_for({avx2, avx512, avx512_vnni}), "avx512_vnni: avx512 avx512_vnni");
  EXPECT_EQ(kernels_for(zen5), "avx512_vnni: avx512 avx512_vnni avx512_bf16");
}

TEST(Dispatch, TilesTakeTheProductsOfBytesAndOfBFloat16) {
  constexpr CpuFeatures sapphire_rapids = cooper_lake | CpuFeatures{avx_vnni, amx};
  EXPECT_EQ(kernels_for(sapphire_rapids), "amx: avx512 amx amx");
  EXPECT_EQ(kernels_for(sapphire_rapids, "avx512_vnni"), kernels_for(cooper_lake));
}

TEST(Dispatch, APrecisionThatIsSlowerIsNotOffered) {
  EXPECT_EQ(kernels_for(cooper_lake), "avx512_vnni: avx512 avx512_vnni");
}

TEST(Dispatch, ACapHidesTheInstructionSetsAfterIt) {
  EXPECT_EQ(kernels_for(zen5, "avx512_vnni"), kernels_for(zen5));
  EXPECT_EQ(kernels_for(zen5, "avx512"), "avx512: avx512 avx512");
  EXPECT_EQ(kernels_for(zen5, "avx2_vnni"), kernels_for(alder_lake));
  EXPECT_EQ(kernels_for(zen5, "avx2"), kernels_for({avx2}));
  EXPECT_EQ(kernels_for(zen5, "neon_i8mm"), kernels_for({}));
  EXPECT_EQ(kernels_for(alder_lake, "avx512"), kernels_for(alder_lake));
}

#elif defined(__aarch64__)

constexpr CpuFeatures armv8_2 = {neon, neon_dot, neon_fp16};
constexpr CpuFeatures armv9 = armv8_2 | CpuFeatures{neon_i8mm, neon_bf16};
constexpr std::uint64_t cortex_a53 = 0x410fd034;
constexpr std::uint64_t cortex_a55 = 0x412fd050;
constexpr std::uint64_t cortex_a510 = 0x410fd460;

TEST(Dispatch, EachProcessorGetsItsWidestKernels) {
  EXPECT_EQ(kernels_for({neon}), "neon: neon neon");
  EXPECT_EQ(kernels_for(armv8_2), "neon_dot: neon neon_dot neon_fp16");
  EXPECT_EQ(kernels_for(armv9), "neon_i8mm: neon neon_i8mm neon_fp16 neon_bf16");
}

TEST(Dispatch, ACapHidesTheInstructionSetsAfterIt) {
  EXPECT_EQ(kernels_for(armv9, "avx2"), kernels_for(armv9));
  EXPECT_EQ(kernels_for(armv9, "neon_dot"), kernels_for(armv8_2));
  EXPECT_EQ(kernels_for(armv9, "neon"), kernels_for({neon}));
  EXPECT_EQ(kernels_for(armv9, "portable"), kernels_for({neon}));
}

TEST(Dispatch, InOrderCoresGetTheGemmsOfTheirPipeline) {
  EXPECT_EQ(kernels_for({neon}, {}, cortex_a53), "neon: neon_on_cortex_a53 neon");
  EXPECT_EQ(kernels_for(armv8_2, {}, cortex_a55),
            "neon_dot: neon_on_cortex_a55 neon_dot_on_cortex_a55 neon_fp16_on_cortex_a55");
  EXPECT_EQ(kernels_for(armv8_2, "neon", cortex_a55), "neon: neon_on_cortex_a55 neon");
  EXPECT_EQ(kernels_for({neon, neon_fp16}, {}, cortex_a55),
            "neon: neon_on_cortex_a55 neon neon_fp16_on_cortex_a55");
  EXPECT_EQ(kernels_for(armv9, {}, cortex_a510), kernels_for(armv9));
  EXPECT_EQ(kernels_for(armv8_2, {}, cortex_a510), kernels_for(armv8_2));
}

TEST(Dispatch, TheMatrixUnitTakesEveryProduct) {
  constexpr CpuFeatures apple_m4 = armv9 | CpuFeatures{sme2};
  if (kernels_for(apple_m4) == kernels_for(armv9)) GTEST_SKIP() << "the toolchain lacks SME2";
  EXPECT_EQ(kernels_for(apple_m4), "sme2: sme2 sme2 sme2 sme2");
  EXPECT_EQ(kernels_for(apple_m4, "neon_i8mm"), kernels_for(armv9));
}

#elif defined(__arm__)

TEST(Dispatch, NeonIsChosenAtRunTime) {
  EXPECT_EQ(kernels_for({}), "portable: portable portable");
  EXPECT_EQ(kernels_for({neon}), "neon: neon neon");
}

#endif

}  // namespace
}  // namespace falconet::testing
