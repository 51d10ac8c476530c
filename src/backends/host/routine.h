// The unit of work of the back ends that run on the host: one step, ready to run.
#pragma once

#include <memory>
#include <string>

#include "backends/backend.h"
#include "core/platform/processor.h"

namespace falconet {

/// Where an operand's first element is: settled when the program runs, or within a constant.
class HostAddress {
 public:
  template <typename T = std::byte>
  T* data(const RunContext& context) const {
    std::byte* base = constant_ ? constant_.get() : context.buffers[buffer_];
    return reinterpret_cast<T*>(base + byte_offset_);
  }

  /// Null unless it is a constant.
  template <typename T = std::byte>
  const T* constant() const {
    return constant_ ? reinterpret_cast<const T*>(constant_.get() + byte_offset_) : nullptr;
  }

  void advance(Index elements) { byte_offset_ += elements * static_cast<Index>(size_of(dtype)); }

  DType dtype = DType::f32;

 private:
  friend class HostOperand;

  BufferId buffer_ = 0;
  Index byte_offset_ = 0;
  std::shared_ptr<std::byte> constant_;
};

/// An address with its shape and strides, which are four fifths of its size.
class HostOperand : public HostAddress {
 public:
  /// Where a constant that is broadcast stays compact, with a stride of zero.
  enum class Repeats : std::uint8_t { as_layout_allows, everywhere };

  HostOperand() = default;
  /// A constant gets an aligned copy that suits `layout`. All plans share that copy.
  HostOperand(const Program& program, ValueId value, const CompileContext& context,
              Layout layout = Layout::any, Repeats repeats = Repeats::as_layout_allows);
  /// Refers to a constant where it lies, unaligned, so that a table costs no memory until read.
  static HostOperand in_place(const Program& program, ValueId value, const CompileContext& context);

  const HostAddress& address() const { return *this; }
  HostView view(const RunContext& context) const { return {data(context), dtype, shape, strides}; }

  Shape shape;
  Strides strides;
};

class Routine {
 public:
  virtual ~Routine() = default;

  virtual void run(const RunContext& context) const = 0;

  /// Prefetches what `run` reads first outside the routine itself, such as weights.
  virtual void prefetch() const {}

  std::string kernel;  ///< For profiles.
  ScratchSize scratch;
  platform::Subnormals subnormals = platform::Subnormals::keep;
  /// Why this step had to go to the reference loops, if it did.
  std::string fallback_reason;
};

using RoutinePtr = std::unique_ptr<Routine>;

}  // namespace falconet
