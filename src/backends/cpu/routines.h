// What the CPU's routines share, and the table in which each source lists those that it defines.
#pragma once

#include "backends/cpu/kernels/gemm/kernels.h"
#include "backends/cpu/kernels/kernel_list.h"
#include "backends/host/routine.h"
#include "core/feature.h"

namespace falconet::cpu {

/// A step, with all that compiling it takes.
struct StepContext {
  const Kernels& kernels;
  const Program& program;
  const Step& step;
  const CompileContext& compile;
  std::size_t cache_bytes;  ///< Of one core's L2 cache.
  GemmKernel half_gemm;     ///< False unless the session allows it, and the processor has it.

  HostOperand operand(ValueId value, Layout layout = Layout::any) const {
    return {program, value, compile, layout};
  }
  /// For operands whose strides are free, but that are best read in this layout's order.
  HostOperand operand_like(ValueId value, Layout layout) const {
    return {program, value, compile, layout, HostOperand::Repeats::everywhere};
  }
  HostOperand input(std::size_t number, Layout layout = Layout::any) const {
    return operand(step.inputs[number], layout);
  }
  HostOperand output() const { return operand(step.outputs[0]); }
  int threads() const { return compile.threads; }

  /// The step's primitive, which must be of this type.
  template <typename SomePrimitive>
  const SomePrimitive& primitive() const {
    return *step.as<SomePrimitive>();
  }
};

inline SpatialAxis spatial_axis(const WindowAxis& axis, Index input_size) {
  return {input_size, axis.taps, axis.stride, axis.dilation, axis.pad_before};
}

inline Index bytes_of(DType dtype) {
  return static_cast<Index>(size_of(dtype));
}

/// Grows a scratch by an aligned block, and gives that block's offset.
inline std::size_t append_to(std::size_t& scratch_bytes, std::size_t bytes) {
  const std::size_t offset = (scratch_bytes + memory_alignment - 1) & ~(memory_alignment - 1);
  scratch_bytes = offset + bytes;
  return offset;
}

/// The positions along an axis that count towards an average.
inline Range counted_by_average(const WindowAxis& axis, Index size, bool counts_padding) {
  return counts_padding ? Range{-axis.pad_before, size + axis.pad_after} : Range{0, size};
}

/// Constants are best arranged like a step's output, so that they are contiguous where it is.
inline Layout layout_like(const HostOperand& output) {
  const bool channels_last =
      output.shape.rank() > 2 && output.shape[1] > 1 && output.strides[1] == 1;
  return channels_last ? Layout::channels_last : Layout::any;
}

/// A step that the passes ask about, before it has a layout.
struct StepQuery {
  const Kernels& kernels;
  const Program& program;
  const Step& step;
  std::size_t cache_bytes;
};

inline bool takes_float32(const Program& program, const Step& step) {
  return program.dtype(step.inputs[0]) == DType::f32;
}

/// For the routines that also have kernels for float16.
inline bool takes_floats(const Program& program, const Step& step) {
  return takes_float32(program, step) ||
         (feature::halves.is_built && program.dtype(step.inputs[0]) == DType::f16);
}

/// For the primitives that need no more than float16 where they compute nothing.
inline HalfUse selects_halves(const StepContext& context) {
  return only_selects(context.step.primitive) ? HalfUse::alike : HalfUse::none;
}

/// These two fit any member of a RoutineEntry that gives a bool.
template <typename... Arguments>
bool always(Arguments... /*arguments*/) {
  return true;
}

template <typename... Arguments>
bool never(Arguments... /*arguments*/) {
  return false;
}

inline void writes_any_layout(const StepQuery& /*query*/, StepTraits& traits) {
  traits.outputs[0] = Layout::any;
}

inline void needs_channels_last(const StepQuery& /*query*/, StepTraits& traits) {
  traits.inputs[0] = traits.outputs[0] = Layout::channels_last;
}

/// All that the back end knows of a primitive's routine. A step without one runs on the reference
/// loops.
struct RoutineEntry {
  PrimitiveKinds primitive;
  /// It may give null, which leaves the step to the reference loops.
  RoutinePtr (*make)(const StepContext&);
  /// Whether the routine takes the step's types. A primitive may have an entry for each type.
  bool (*takes_types)(const Program&, const Step&) = takes_float32;
  /// The answer to `Backend::supports`, which is also asked for types that it does not take.
  bool (*supports)(const Program&, const Step&) = always;
  /// Edits traits that start with inputs of any layout and dense outputs.
  void (*set_traits)(const StepQuery&, StepTraits&) = nullptr;
  /// Whether the routine works in place: with its output where this input is.
  bool (*may_overwrite)(const Program&, const Step&, std::size_t input) = never;
  /// Trained weights decay to subnormals, and attention's probabilities underflow to them. A
  /// routine that multiplies by either would crawl, for the sake of terms that vanish in its sums.
  bool (*flushes_subnormals)(const Step&) = never;
  /// The answer to `Backend::half_use`, if that is ever other than none.
  HalfUse (*half_use)(const StepContext&) = nullptr;
};

/// The entries of one source file. `folder/stem.cpp` defines `stem_routines`.
using RoutineTable = std::initializer_list<RoutineEntry>;

/// CMake generates this function from the list in CMakeLists.txt.
std::span<const RoutineTable* const> routine_tables();

/// The `make` of a routine that takes every step of its types.
template <typename SomeRoutine>
RoutinePtr construct(const StepContext& context) {
  return std::make_unique<SomeRoutine>(context);
}

}  // namespace falconet::cpu
