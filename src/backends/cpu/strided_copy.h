// Copies between any two views, with the best kernel that their strides allow. Allocates nothing.
#pragma once

#include "backends/cpu/block_walk.h"

namespace falconet::cpu {

class StridedCopy {
 public:
  StridedCopy(const VectorKernels& kernels, const TensorType& type, const Strides& from,
              const Strides& to, int threads = 1);

  void run(const void* source, void* target, const RunContext& context) const;
  /// On the calling thread alone.
  void run_here(const void* source, void* target) const;

  std::string_view method() const { return method_; }

 private:
  void copy_block(const void* source, void* target, const BlockWalk::Place& place) const;

  DType dtype_;
  Strides from_;
  Strides to_;
  BlockWalk walk_;
  BlockKernel kernel_ = nullptr;  // Null for element by element.
  bool transposes_ = false;
  std::string_view method_ = "scalar";
};

}  // namespace falconet::cpu
