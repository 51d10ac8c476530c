// Runs an elementwise expression over chunks that stay in the L1 cache, with one precompiled kernel
// per operation. All intermediate values are float32.
#pragma once

#include <span>
#include <vector>

#include "backends/cpu/elementwise/patterns.h"
#include "backends/cpu/kernels/copy/kernels.h"
#include "backends/cpu/kernels/kernel_list.h"
#include "core/prefetch.h"

namespace falconet::cpu {

/// A block of an operand, with strides in elements. Types convert on loading and storing.
struct BlockOperand {
  std::byte* data;
  DType dtype;
  Index row_stride;
  Index column_stride;
};

class Interpreter {
 public:
  /// Whether every value that the expression computes fits a float: floats up to 32 bits, bools,
  /// and integers up to 16 bits, which are converted and compared but not calculated with. Two such
  /// expressions, one feeding the other, make another.
  static bool composes(const Expression& expression);
  /// The same, but it may end in a conversion to any type.
  static bool accepts(const Expression& expression);

  Interpreter(const Kernels& kernels, const Expression& expression);

  /// Lets `run` use non-temporal stores, where a single conversion makes the output.
  void use_non_temporal_stores() { non_temporal_ = true; }

  /// The output may be one of the inputs.
  void run(std::span<const BlockOperand> inputs, BlockOperand output, Block block) const;

  /// Prefetches the passes and their constants.
  void prefetch() const {
    prefetch_to_l2(std::as_bytes(std::span(passes_)));
    prefetch_to_l2(std::as_bytes(std::span(constants_)));
  }

  /// A rough cost, for sharing out work.
  double cycles_per_element() const;

 private:
  /// One pass over a chunk. Arguments are earlier passes.
  struct Pass {
    enum class Kind : std::uint8_t {
      constant,
      load,    ///< The first argument is the operand's number.
      vector,  ///< By `elementwise`.
      narrow,  ///< Through a 16-bit float and back.
      store,
      combine,  ///< The whole expression, from the operands that the first two arguments number.
    };

    Kind kind = Kind::constant;
    Op op = Op::constant;
    DType dtype = DType::f32;  ///< What is loaded, stored or narrowed to.
    std::array<std::size_t, 3> arguments{};
    ElementwiseKernel elementwise{};
    ConvertKernel convert{};  ///< False for a load or a store that `cast` does, or that is plain.
    TypedKernel cast{};
    ConvertKernel widen{};  ///< Undoes the `convert` of a pass that narrows.
    Rescale rescale{};
    float constant = 0;
  };

  class Planner;
  class Execution;

  /// An instruction may bring its type's two limits along, but then reads an earlier pass.
  static constexpr std::size_t max_passes = 3 * max_instructions;

  KernelFor<kernel::copy> copy_;
  ConvertKernel copy_floats_;
  std::vector<Pass> passes_;      // The last one gives the result.
  std::vector<float> constants_;  // A vector's worth for each pass.
  CombineKernel combine_;
  CombineJob combination_;
  bool non_temporal_ = false;
};

}  // namespace falconet::cpu
