#include <sys/auxv.h>
#include <unistd.h>

#include "core/platform/processor.h"

namespace falconet::platform {
namespace {

// The bits are Linux's, whose names older headers lack.
[[maybe_unused]] bool has(unsigned long word, unsigned bit) {
  return (getauxval(word) >> bit & 1U) != 0;
}

}  // namespace

CpuFeatures features_from_system() {
  using enum CpuFeature;
  CpuFeatures features;
  [[maybe_unused]] const auto detect = [&](CpuFeature feature, bool is_present) {
    if (is_present) features = features | CpuFeatures{feature};
  };
#if defined(__aarch64__)
  detect(neon, true);
  detect(neon_dot, has(AT_HWCAP, 20));
  detect(neon_fp16, has(AT_HWCAP, 10));
  detect(neon_i8mm, has(AT_HWCAP2, 13));
  detect(neon_bf16, has(AT_HWCAP2, 14));
  detect(sme2, has(AT_HWCAP2, 37));
#elif defined(__arm__)
  detect(neon, has(AT_HWCAP, 12));
#endif
  return features;
}

std::uint64_t core_id() {
  std::uint64_t id = 0;  // NOLINT(misc-const-correctness)
#if defined(__aarch64__)
  // With this bit, the kernel answers for the register.
  if (has(AT_HWCAP, 11)) __asm__ volatile("mrs %0, midr_el1" : "=r"(id));
#endif
  return id;
}

std::size_t level2_cache_bytes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  if (const auto bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) {
    return static_cast<std::size_t>(bytes);
  }
#endif
  return std::size_t{512} << 10U;
}

}  // namespace falconet::platform
