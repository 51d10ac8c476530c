// A program of one step, compiled for certain types and strides.
#pragma once

#include <memory>
#include <span>

#include "falconet/tensor.h"
#include "runtime/compiler.h"

namespace falconet::eager {

/// The inputs, then the output.
class Operands {
 public:
  Operands(std::span<const Tensor> inputs, const Tensor& output)
      : inputs_(inputs), output_(output) {}

  std::span<const Tensor> inputs() const { return inputs_; }
  const Tensor& output() const { return output_; }
  std::size_t size() const { return inputs_.size() + 1; }
  const Tensor& operator[](std::size_t number) const {
    return number < inputs_.size() ? inputs_[number] : output_;
  }

 private:
  std::span<const Tensor> inputs_;
  const Tensor& output_;
};

/// Each operand is on the host or on the back end's own GPU. For a GPU, an output on the host is
/// dense, since it comes back whole.
class Plan {
 public:
  Plan(std::shared_ptr<const Backend> backend, Primitive primitive, const Operands& operands);

  const Primitive& primitive() const { return program_.steps.front().primitive; }
  /// Why the back end would leave the step to another, if it would.
  const std::vector<Fallback>& fallbacks() const { return fallbacks_; }
  std::size_t working_bytes() const { return workspace_.bytes(); }

  bool takes(const Backend& backend, const Operands& operands) const;
  void run(const Operands& operands);

 private:
  Target target_;
  Team team_{1};
  Deadline deadline_;
  Call call_{team_, deadline_};
  Program program_;
  std::unique_ptr<Executable> executable_;
  std::vector<Fallback> fallbacks_;
  Workspace workspace_;
};

}  // namespace falconet::eager
