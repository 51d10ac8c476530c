// The kernel list as the tests and the benchmark see it: one target at a time, with calls watched.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "backends/cpu/kernels/kernel_list.h"
#include "backends/kernel_cases.h"

namespace falconet::testing {

inline constexpr std::size_t usual_cache = 1 << 20;

/// The instruction sets that only the tests have. CMake generates this function.
std::span<const cpu::KernelTable* const> emulated_kernel_tables();

/// Every target in the library's list whose instructions this processor has, whatever core it is
/// tuned for, and the emulated ones.
std::vector<const cpu::KernelTarget*> runnable_targets();

/// Such as "convert(uint8,float32)". An operation appears as its number in `Op`.
std::string name_of(const cpu::KernelEntry& entry);

/// What a processor gets that has exactly the features which a target needs.
class KernelsUnderTest {
 public:
  explicit KernelsUnderTest(const cpu::KernelTarget& target);

  cpu::Kernels selection() const { return {list_, target_.needs}; }
  /// Whether a session in fp16 keeps tensors in float16.
  bool stores_halves() const;

  /// Every case that these kernels can run.
  Cases all_cases() const;
  Target target_for(const KernelCase& test, std::size_t cache_bytes = usual_cache) const;

  /// The target's own entries. The selection takes the other kinds from other targets.
  std::vector<const cpu::KernelEntry*> own_entries() const;
  bool owns(const cpu::KernelEntry* entry) const { return entry->target == &target_; }

  /// The entries that have been called since the last time that this was asked.
  std::vector<const cpu::KernelEntry*> take_called();

 private:
  const cpu::KernelTarget& target_;
  cpu::KernelList list_;
  std::deque<std::atomic<bool>> was_called_;
};

}  // namespace falconet::testing
