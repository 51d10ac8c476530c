// Copies between any two views, in the order of axes that suits their strides. Allocates nothing.
#pragma once

#include <optional>

#include "backends/cpu/block_loop.h"
#include "backends/cpu/kernels/copy/kernels.h"
#include "backends/cpu/kernels/kernel_list.h"

namespace falconet::cpu {

struct CopyKernels {
  explicit CopyKernels(const Kernels& kernels)
      : copy(kernels.find(kernel::copy)), transpose(kernels.find(kernel::transpose)) {}

  KernelFor<kernel::copy> copy;
  KernelFor<kernel::transpose> transpose;
};

class StridedCopy {
 public:
  /// With `non_temporal`, long rows are stored past the caches.
  StridedCopy(const CopyKernels& kernels, const TensorType& type, const Strides& from,
              const Strides& to, int threads = 1, bool non_temporal = false);

  void run(const void* source, void* target, const RunContext& context) const;
  /// On the calling thread alone.
  void run_here(const void* source, void* target) const;

  std::string_view method() const { return method_; }

 private:
  // The axes that no job has taken, with strides in bytes.
  struct Loops {
    CopyAxis take(Index axis);
    /// If an axis continues in memory where `side` ends, moves it into `side` and gives true.
    bool extend(JoinedAxes& side, Strides Loops::* strides, Index size);

    Shape extents;
    Strides from;
    Strides to;
  };

  bool try_joining();
  void plan_block(bool transposes, Index tasks);
  void copy_part(const void* source, void* target, Index position, Range part) const;

  CopyKernels kernels_;
  Loops outer_;
  CopyJob block_;  // The innermost three axes.
  CopyAxis CopyJob::* cut_ = &CopyJob::layers;
  std::optional<TransposeJob> joined_;  // If set, in place of the block.
  Index parts_ = 0;                     // How many parts a job can be cut into.
  ParallelLoop loop_;
  std::string_view method_;
};

}  // namespace falconet::cpu
