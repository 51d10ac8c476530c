#include "core/platform/processor.h"

#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#include <xmmintrin.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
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

// The bits are Linux's, whose names older headers lack.
bool has(unsigned long word, unsigned bit) {
  return (getauxval(word) >> bit & 1U) != 0;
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

}  // namespace

ProcessorFeatures processor_features() {
  ProcessorFeatures features;
#if defined(__x86_64__)
  __builtin_cpu_init();
  features.avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                  __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("f16c");
  features.avx512 = features.avx2 && __builtin_cpu_supports("avx512f") &&
                    __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                    __builtin_cpu_supports("avx512bw");
  features.avx512_vnni = features.avx512 && __builtin_cpu_supports("avx512vnni");
  features.avx512_bf16 = features.avx512 && __builtin_cpu_supports("avx512bf16");
  // Older compilers have no name for this one.
  unsigned eax = 0;
  unsigned unused = 0;
  __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused);
  features.avx2_vnni = features.avx2 && (eax & bit_AVXVNNI) != 0;
#elif defined(__aarch64__)
  features.neon_dot = has(AT_HWCAP, 20);
  features.neon_fp16 = features.neon_dot && has(AT_HWCAP, 10);
  features.neon_i8mm = features.neon_dot && has(AT_HWCAP2, 13);
  features.neon_bf16 = features.neon_i8mm && has(AT_HWCAP2, 14);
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

Subnormals subnormals() {
  return (float_mode() & flush_bits) != 0 ? Subnormals::flush : Subnormals::keep;
}

SubnormalScope::SubnormalScope(Subnormals mode)
    : saved_bits_(exchange_flush_bits(mode == Subnormals::flush ? flush_bits : 0)) {}

SubnormalScope::~SubnormalScope() {
  exchange_flush_bits(saved_bits_);
}

}  // namespace falconet::platform
