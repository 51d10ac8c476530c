#include "backends/cpu/gemm/epilogue.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/routines.h"
#include "core/element.h"

namespace falconet::cpu {
namespace {

// The one instruction that reads `place`, if it does so once and no other does.
const Instruction* sole_reader(const Expression& expression, std::size_t place) {
  const Instruction* found = nullptr;
  for (const Instruction& instruction : expression) {
    for (std::size_t i = 0; i < argument_count(instruction.op); ++i) {
      if (instruction.arguments.at(i) != place) continue;
      if (found != nullptr) return nullptr;
      found = &instruction;
    }
  }
  return found;
}

// The number that an instruction multiplies the value at `place` by, if that is all it does.
std::optional<float> factor_of(const Expression& expression, const Instruction* instruction,
                               std::size_t place) {
  if (instruction == nullptr ||
      (instruction->op != Op::multiply && instruction->op != Op::divide) ||
      instruction->arguments[0] != place) {
    return std::nullopt;
  }
  const Instruction& number = expression[instruction->arguments[1]];
  const auto given = static_cast<float>(number.constant);
  if (number.op != Op::constant || !std::isnormal(given)) return std::nullopt;
  const float factor = instruction->op == Op::multiply ? given : 1 / given;
  return std::isnormal(factor) ? std::optional(factor) : std::nullopt;
}

}  // namespace

SplitEpilogue::SplitEpilogue(const Primitive& gemm, FunctionRef<bool(std::size_t)> can_add,
                             bool can_scale, FunctionRef<bool(Op)> can_activate) {
  Expression epilogue = *epilogue_of(gemm);
  if (is_exact(gemm)) {
    rest = std::move(epilogue);
    return;
  }
  const Instruction sum{.op = Op::operand};
  const auto place_of = [&](const Instruction* instruction) {
    return static_cast<std::size_t>(instruction - epilogue.data());
  };
  auto place =
      static_cast<std::size_t>(std::find(epilogue.begin(), epilogue.end(), sum) - epilogue.begin());
  if (place == epilogue.size()) return;

  const Instruction* next = sole_reader(epilogue, place);
  if (const std::optional factor = can_scale ? factor_of(epilogue, next, place) : std::nullopt) {
    scale = *factor;
    place = place_of(next);
    next = sole_reader(epilogue, place);
  }
  if (next != nullptr && next->op == Op::add) {
    const Instruction& other = epilogue[next->arguments[next->arguments[0] == place ? 1 : 0]];
    if (other.op == Op::operand && can_add(other.arguments[0])) {
      residual = other.arguments[0];
      place = place_of(next);
      next = sole_reader(epilogue, place);
    }
  }
  if (next != nullptr && next->op == Op::clamp && next->arguments[0] == place) {
    const Instruction& lowest = epilogue[next->arguments[1]];
    const Instruction& highest = epilogue[next->arguments[2]];
    if (lowest.op == Op::constant && highest.op == Op::constant) {
      clamp.emplace(lowest.constant, highest.constant);
      place = place_of(next);
      next = sole_reader(epilogue, place);
    }
  }
  if (next != nullptr && can_activate(next->op)) {
    activation = next->op;
    place = place_of(next);
  }
  if (place == epilogue.size() - 1) return;
  epilogue[place] = sum;
  remove_unused_instructions(epilogue);
  rest = std::move(epilogue);
}

EpiloguePlan::EpiloguePlan(const Kernels& kernels, const Primitive& gemm, EpilogueOperands operands,
                           const HostOperand& bias, bool kernel_scales)
    : operands_(std::move(operands)),
      bias_(bias.address()),
      parts_(
          gemm,
          [&](std::size_t operand) {
            return operands_[operand].operand.dtype == operands_[0].operand.dtype &&
                   (operands_[operand].channel_stride == 1 || bias.shape[0] == 1);
          },
          kernel_scales,
          [&](Op op) {
            return operands_[0].operand.dtype == DType::f16 &&
                   kernels.find(kernel::activate_halves, {.op = op});
          }) {
  if (parts_.activation)
    activate_ = kernels.find(kernel::activate_halves, {.op = *parts_.activation});
  const auto dtype_of_operand = [&](std::size_t operand) {
    return operands_[operand].operand.dtype;
  };
  if (!parts_.rest.empty()) {
    rest_.emplace(kernels, with_stored_types(parts_.rest, dtype_of_operand, dtype_of_operand(0)));
  }
  if (dtype_of_operand(0) == DType::f16) {
    const std::span floats(bias.constant<float>(), static_cast<std::size_t>(bias.shape[0]));
    std::ranges::transform(floats, std::back_inserter(half_bias_), to_float16);
  }
}

void EpiloguePlan::prefetch() const {
  prefetch_to_l2({bias_.constant(), memory_alignment});
  if (rest_) rest_->prefetch();
}

template <typename T>
BasicEpilogue<T> EpiloguePlan::fused(const RunContext& context, const Position& at) const {
  BasicEpilogue<T> epilogue{operands_[0].image<T>(context, at)};
  if constexpr (std::is_same_v<T, float>) {
    epilogue.bias = bias_.data<float>(context) + at.channel;
  } else {
    epilogue.bias = half_bias_.data() + at.channel;
  }
  epilogue.scale = parts_.scale;
  if (parts_.residual) {
    epilogue.residual = operands_[*parts_.residual].image<const T>(context, at);
  }
  if (parts_.clamp) {
    epilogue.clamps = true;
    std::tie(epilogue.lowest, epilogue.highest) = *parts_.clamp;
  }
  return epilogue;
}

template Epilogue EpiloguePlan::fused(const RunContext&, const Position&) const;
template BasicEpilogue<Float16> EpiloguePlan::fused(const RunContext&, const Position&) const;

void EpiloguePlan::apply_unfused(const RunContext& context, const Position& at,
                                 Block pixels_by_channels, Index pixel_step) const {
  if (activate_) {
    const Image<Float16> results = operands_[0].image<Float16>(context, at);
    activate_({results.data, results.pixel_stride * pixel_step}, pixels_by_channels);
  }
  if (!rest_) return;
  std::array<BlockOperand, max_instructions> blocks;
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    const ImageOperand& pixels = operands_[i];
    blocks.at(i) = {pixels.address(context, at), pixels.operand.dtype,
                    pixels.pixel_stride * pixel_step, pixels.channel_stride};
  }
  const platform::SubnormalScope mode(platform::Subnormals::keep);
  rest_->run(std::span(blocks).first(operands_.size()), blocks[0], pixels_by_channels);
}

void EpiloguePlan::apply_unfused_to_lines(const RunContext& context, Position at, Index lines,
                                          Index width, Index channels) const {
  if (!has_unfused_part()) return;
  if (lines_join(operands_, width)) return apply_unfused(context, at, {lines * width, channels});
  for (const Index end = at.y + lines; at.y < end; ++at.y)
    apply_unfused(context, at, {width, channels});
}

bool supports_float_gemm(const Program& program, const Step& step) {
  return takes_float32(program, step) && Interpreter::composes(*epilogue_of(step.primitive));
}

bool is_fused_residual(const Program& /*program*/, const Step& step, std::size_t input) {
  const SplitEpilogue split(step.primitive, [](std::size_t) { return true; });
  return split.rest.empty() && split.residual &&
         *split.residual + first_epilogue_input(step.primitive) - 1 == input;
}

}  // namespace falconet::cpu
