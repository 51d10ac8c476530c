#include "core/platform/processor.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <xmmintrin.h>
#endif

namespace falconet::platform {
namespace {

#if defined(__x86_64__)

constexpr std::uint64_t flush_bits = 0x8040;  // MXCSR: flush to zero, and denormals are zero.

std::uint64_t float_mode() {
  return _mm_getcsr();
}

void set_float_mode(std::uint64_t mode) {
  _mm_setcsr(static_cast<unsigned>(mode));
}

#elif defined(__aarch64__)

constexpr std::uint64_t flush_bits = 1U << 24U;  // FPCR.FZ

std::uint64_t float_mode() {
  std::uint64_t mode = 0;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

void set_float_mode(std::uint64_t mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

#elif defined(__arm__) && defined(__ARM_FP)

constexpr std::uint64_t flush_bits = 1U << 24U;  // FPSCR.FZ

std::uint64_t float_mode() {
  std::uint32_t mode = 0;
  __asm__ volatile("vmrs %0, fpscr" : "=r"(mode));
  return mode;
}

void set_float_mode(std::uint64_t mode) {
  __asm__ volatile("vmsr fpscr, %0" : : "r"(static_cast<std::uint32_t>(mode)));
}

#else

constexpr std::uint64_t flush_bits = 0;

std::uint64_t float_mode() {
  return 0;
}

void set_float_mode(std::uint64_t /*mode*/) {}

#endif

// Writing the register stalls the core, so it is written only to change it.
std::uint64_t exchange_flush_bits(std::uint64_t bits) {
  const std::uint64_t mode = float_mode();
  if ((mode & flush_bits) != bits) set_float_mode((mode & ~flush_bits) | bits);
  return mode & flush_bits;
}

#if defined(__x86_64__)

// Older compilers' __builtin_cpu_supports has no name for it.
bool has_avx_vnni() {
  unsigned eax = 0;
  unsigned unused = 0;
  __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused);
  return (eax & bit_AVXVNNI) != 0;
}

#endif

}  // namespace

CpuFeatures instruction_features() {
  using enum CpuFeature;
  CpuFeatures features = features_from_system();
  [[maybe_unused]] const auto detect = [&](CpuFeature feature, bool is_present) {
    if (is_present) features = features | CpuFeatures{feature};
  };
#if defined(__x86_64__)
  __builtin_cpu_init();
  detect(avx2, __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                   __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("f16c"));
  detect(avx512, __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                     __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw"));
  detect(avx_vnni, features.has(avx2) && has_avx_vnni());
  detect(avx512_vnni, __builtin_cpu_supports("avx512vnni"));
  detect(avx512_bf16, __builtin_cpu_supports("avx512bf16"));
#endif
  return features;
}

CpuFeatures pipeline_features(std::uint64_t id) {
  using enum CpuFeature;
  constexpr std::uint64_t maker_and_part = 0xff00fff0;
  switch (id & maker_and_part) {
    case 0x4100c050:  // Cortex-A5
    case 0x4100c070:  // Cortex-A7
    case 0x4100d030:  // Cortex-A53
    case 0x4100d040:  // Cortex-A35
    case 0x51008010:  // Qualcomm's Kryo 2xx Silver, an A53
      return {in_order, slow_vector_loads};
    case 0x4100d050:  // Cortex-A55
    case 0x51008030:  // Kryo 3xx Silver, an A55
    case 0x51008050:  // Kryo 4xx Silver, an A55
      return {in_order, slow_vector_loads, free_half_loads};
    case 0x4100d460:  // Cortex-A510
    case 0x4100d800:  // Cortex-A520
    case 0x4100d880:  // Cortex-A520AE
      return {in_order};
    default: return {};
  }
}

Subnormals subnormals() {
  return (float_mode() & flush_bits) != 0 ? Subnormals::flush : Subnormals::keep;
}

SubnormalScope::SubnormalScope(Subnormals mode)
    : saved_bits_(exchange_flush_bits(mode == Subnormals::flush ? flush_bits : 0)) {}

SubnormalScope::~SubnormalScope() {
  exchange_flush_bits(saved_bits_);
}

}  // namespace falconet::platform
