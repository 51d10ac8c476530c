#include "backends/gpu/kernels/kernels.h"

#include <algorithm>
#include <limits>

#include "backends/gpu/kernels/expression.h"
#include "backends/gpu/kernels/faults.h"
#include "backends/gpu/kernels/primitives.h"
#include "core/fail.h"

namespace falconet::gpu {
namespace {

template <typename Kind>
concept HasKernel = requires(Kind kind, StepContext context) { write_kernel(kind, context); };

bool has_kernel(const Primitive& primitive) {
  return std::visit(
      []<typename Kind>(const Kind&) { return HasKernel<Kind> || std::is_same_v<Kind, Raster>; },
      primitive);
}

bool takes_type(const Step& step, DType dtype) {
  if (step.as<Map>() || step.as<Raster>() || step.as<Gather>() || step.as<GatherElements>() ||
      step.as<Picture>()) {
    return true;
  }
  if (step.as<Reduce>() || step.as<Cumulative>()) return dtype == DType::f32 || !is_float(dtype);
  return dtype == DType::f32;
}

bool fits_a_buffer(Index elements, Index bytes, const Traits& traits) {
  // Kernels count in 32 bits, and round their counts up to whole groups.
  constexpr Index most_elements = std::numeric_limits<std::int32_t>::max() / 2;
  return elements <= most_elements && bytes <= traits.buffer_bytes;
}

std::optional<std::string> why_operand_is_unsupported(const Program& program, const Step& step,
                                                      ValueId value, const Traits& traits) {
  const auto& [type, constant, view] = program.values[value];
  const bool moves_as_long = step.as<Raster>() != nullptr && size_of(type.dtype) == 8;
  if (!traits.handles(moves_as_long ? DType::i64 : type.dtype)) {
    return message("the device has no {}", type.dtype);
  }
  const bool is_placed = !constant && !program.buffers.empty();
  const auto bytes =
      static_cast<Index>(is_placed ? program.buffers[view.buffer].bytes : type.bytes());
  const Index elements = std::max(type.count(), bytes / static_cast<Index>(size_of(type.dtype)));
  if (fits_a_buffer(elements, bytes, traits)) return std::nullopt;
  return message("a tensor of shape {} does not fit the device's largest buffer", type.shape);
}

// A GEMM's constant weights are stored with their inputs and outputs padded to whole slices.
bool padded_weights_fit(const Program& program, const Step& step, const Traits& traits) {
  if (epilogue_of(step.primitive) == nullptr || !program.constant(step.inputs[1])) return true;
  Shape shape = program.shape(step.inputs[1]);
  const auto* conv = step.as<Conv>();
  const Index groups = conv != nullptr ? conv->groups : 1;
  const int first = conv != nullptr ? 0 : shape.rank() - 2;
  shape[first] = round_up(shape[first], 4 * groups);
  shape[first + 1] = round_up(shape[first + 1], 4);
  const Index elements = element_count(shape);
  return fits_a_buffer(elements, elements * Index{sizeof(float)}, traits);
}

// At most, in one kernel.
Index count_bindings(const Step& step) {
  if (step.as<Raster>() != nullptr) return 2;  // Each region has a kernel.
  const Index operands = std::ssize(step.inputs) + std::ssize(step.outputs);
  if (const auto* resample = step.as<Resample>()) {
    return operands + 2 * std::ssize(resample->axes);  // Tables of indices and of weights.
  }
  if (const auto* map = step.as<Map>(); map != nullptr && divisor_to_check(map->expression)) {
    return operands + 2;  // The divisors again, and the fault.
  }
  const bool may_fault = step.as<Gather>() || step.as<GatherElements>() || step.as<Recurrent>();
  return operands + (may_fault ? 1 : 0);
}

}  // namespace

std::optional<std::string> why_unsupported(const Program& program, const Step& step,
                                           const Traits& traits) {
  const std::string_view name = name_of(step.primitive);
  if (!has_kernel(step.primitive)) return message("there is no GPU kernel for {}", name);
  if (const DType dtype = program.dtype(step.inputs[0]); !takes_type(step, dtype)) {
    return message("there is no GPU kernel for {} of {}", name, dtype);
  }
  if (const auto* reduce = step.as<Reduce>(); reduce != nullptr && !reduce->prologue.empty()) {
    return "there is no GPU kernel for a Reduce with a prologue";
  }
  for (const ValueIds* operands : {&step.inputs, &step.outputs}) {
    for (const ValueId value : *operands) {
      if (auto reason = why_operand_is_unsupported(program, step, value, traits)) return reason;
    }
  }
  if (!padded_weights_fit(program, step, traits)) {
    return "its weights, once padded, do not fit the device's largest buffer";
  }
  if (program.type(step.inputs[0]).count() == 0 && program.type(step.outputs[0]).count() > 0) {
    return "its input is empty";
  }
  const Expression* expression =
      step.as<Map>() != nullptr ? &step.as<Map>()->expression : epilogue_of(step.primitive);
  if (expression != nullptr && !can_evaluate(*expression, traits)) {
    return "the device lacks one of its operations or types";
  }
  if (count_bindings(step) > traits.bindings) {
    return message("it has more operands than the device's {} bindings", traits.bindings);
  }
  if (step.as<Recurrent>() != nullptr &&
      recurrent_local_bytes(program.shape(step.inputs[1])) > traits.local_bytes) {
    return "its state does not fit the device's local memory";
  }
  return std::nullopt;
}

std::size_t count_variants(const StepContext& context) {
  const Step& step = context.step;
  if (epilogue_of(step.primitive) == nullptr || context.program.type(step.outputs[0]).count() == 0)
    return 1;
  const auto* conv = step.as<Conv>();
  return conv != nullptr && is_depthwise(*conv, context) ? count_depthwise_variants()
                                                         : count_gemm_variants(context);
}

std::vector<Launch> write_kernels(const StepContext& context) {
  const Step& step = context.step;
  std::vector<Launch> launches;
  const auto is_empty = [&](ValueId value) { return context.program.type(value).count() == 0; };
  if (std::all_of(step.outputs.begin(), step.outputs.end(), is_empty)) return launches;
  const auto write = [&]<typename Kind>(const Kind& primitive) {
    if constexpr (HasKernel<Kind>) {
      launches.push_back(write_kernel(primitive, context));
    } else {
      for (std::size_t region = 0; region < step.inputs.size(); ++region) {
        launches.push_back(write_copy(context.input(region), context.output(region), context));
      }
    }
  };
  std::visit(write, step.primitive);
  return launches;
}

}  // namespace falconet::gpu
