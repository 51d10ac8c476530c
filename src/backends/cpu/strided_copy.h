// Copies between any two views, in the order of axes that suits their strides. Allocates nothing.
#pragma once

#include "backends/cpu/block_walk.h"

namespace falconet::cpu {

class StridedCopy {
 public:
  /// A copy that `streams` writes long runs past the caches.
  StridedCopy(const VectorKernels& kernels, const TensorType& type, const Strides& from,
              const Strides& to, int threads = 1, bool streams = false);

  void run(const void* source, void* target, const RunContext& context) const;
  /// On the calling thread alone.
  void run_here(const void* source, void* target) const;

  std::string_view method() const { return method_; }

 private:
  void copy_block(const void* source, void* target, Index position, Range part) const;

  void (*kernel_)(const CopyJob&);
  CopyJob block_;  // The innermost three axes.
  CopyAxis CopyJob::* cut_ = &CopyJob::layers;
  Shape outer_;
  Strides from_;
  Strides to_;
  Partition partition_;
  std::string_view method_;
};

}  // namespace falconet::cpu
