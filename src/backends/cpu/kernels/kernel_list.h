// The one list of kernels, and dispatch: the selection of the cheapest that a processor can run.
#pragma once

#include <span>
#include <vector>

#include "backends/cpu/kernels/kernel.h"

namespace falconet::cpu {

/// The table of each kernel source, once for each instruction set that it is compiled for. CMake
/// generates this function from the rows of kernels/CMakeLists.txt.
std::span<const KernelTable* const> kernel_tables();

struct ListedKernel {
  const KernelEntry* entry;
  /// If not null, each call sets it. So the tests and the benchmark learn which cases reach a
  /// kernel.
  std::atomic<bool>* was_called = nullptr;
};

using KernelList = std::vector<ListedKernel>;

/// Every entry of these tables, whether or not this processor can run it.
KernelList list_kernels(std::span<const KernelTable* const> tables = kernel_tables());

/// For each kind and variant, the cheapest kernel of a list that needs only the given features.
class Kernels {
 public:
  Kernels(const KernelList& list, CpuFeatures features);

  /// This is a search, so a routine keeps the result rather than ask again when it runs.
  template <typename Kind>
  typename Kind::Handle find(const Kind& kind, KernelVariant variant = {}) const {
    const ListedKernel* found = find_listed(kind.name, variant);
    if (found == nullptr) return {};
    return {*static_cast<const typename Kind::Function*>(found->entry->function),
            static_cast<const typename Kind::Format*>(found->entry->format), found->was_called};
  }

  /// Null if no kernel was selected.
  const ListedKernel* find_listed(const KernelName& kind, KernelVariant variant) const;

 private:
  KernelList selected_;  // Sorted by kind and variant.
};

}  // namespace falconet::cpu
