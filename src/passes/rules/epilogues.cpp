// Rules that make an elementwise step the epilogue of the GEMM whose result only it reads, or the
// prologue of the reduction that alone reads it.
#include "passes/rules/rules.h"

namespace falconet {
namespace {

// The input of `step` whose producer it can join. Of several, the latest is best, since the others
// are ready by the time that one runs.
std::optional<std::size_t> find_gemm_input(const Rewriter& rewriter, const Step& step,
                                           bool (*accepts)(const Step* producer)) {
  const Program& program = rewriter.program();
  std::optional<std::size_t> best;
  for (std::size_t input = 0; input < step.inputs.size(); ++input) {
    const ValueId value = step.inputs[input];
    if (accepts(rewriter.sole_producer(value)) &&
        program.dtype(value) == program.dtype(step.outputs[0]) &&
        (!best || rewriter.is_later(value, step.inputs[*best]))) {
      best = input;
    }
  }
  return best;
}

std::optional<Value> fuse_epilogue(Rewriter& rewriter, const Step& map) {
  const std::optional result = find_gemm_input(rewriter, map, can_take_epilogue);
  if (!result || !rewriter.backend().traits(rewriter.program(), map).fuses) return std::nullopt;
  Step gemm = *rewriter.producer(map.inputs[*result]);
  Expression& epilogue = *epilogue_of(gemm.primitive);
  epilogue = map.as<Map>()->expression;
  for (Instruction& instruction : epilogue) {
    if (instruction.op != Op::operand) continue;
    std::size_t& operand = instruction.arguments[0];
    if (operand <= *result) operand = operand == *result ? 0 : operand + 1;
  }
  for (std::size_t input = 0; input < map.inputs.size(); ++input) {
    if (input != *result) gemm.inputs.push_back(map.inputs[input]);
  }
  return rewriter.emit_again(std::move(gemm));
}

std::optional<Value> fuse_prologue(Rewriter& rewriter, const Step& step) {
  Reduce reduce = *step.as<Reduce>();
  const Step* map = rewriter.sole_producer(step.inputs[0]);
  if (map == nullptr || !map->is<Map>() || !reduce.prologue.empty() ||
      rewriter.program().dtype(step.inputs[0]) != DType::f32 ||
      reduce.op >= ReduceOp::arg_minimum) {
    return std::nullopt;
  }
  reduce.prologue = map->as<Map>()->expression;
  Builder& b = rewriter.builder();
  ValueList inputs;
  for (const ValueId input : map->inputs) inputs.push_back(b.value(input));
  const Value result = b.emit(std::move(reduce), inputs, {b.value(step.outputs[0]).type()})[0];
  if (!rewriter.emitted_steps_are_supported()) return std::nullopt;
  rewriter.absorb_nodes_of(*map);
  return result;
}

// The residual comes last in an integer epilogue, so nothing can follow it.
bool is_open_integer_gemm(const Step* step) {
  const IntegerEpilogue* epilogue =
      step != nullptr ? integer_epilogue_of(step->primitive) : nullptr;
  return epilogue != nullptr && !epilogue->combine;
}

// A table joins the table of an integer GEMM, or another Lookup.
std::optional<Value> fuse_lookup(Rewriter& rewriter, const Step& step) {
  const Step* producer = rewriter.sole_producer(step.inputs[0]);
  const bool is_gemm = is_open_integer_gemm(producer);
  if (!is_gemm && (producer == nullptr || !producer->is<Lookup>())) return std::nullopt;
  Step fused = *producer;
  Lookup& first =
      is_gemm ? integer_epilogue_of(fused.primitive)->lookup : std::get<Lookup>(fused.primitive);
  const Lookup& second = *step.as<Lookup>();
  for (std::uint8_t& entry : first.table) entry = second.table[entry];
  if (first.table.empty()) first = second;
  return rewriter.emit_again(std::move(fused), rewriter.program().dtype(step.outputs[0]));
}

std::optional<Value> fuse_integer_residual(Rewriter& rewriter, const Step& step) {
  const std::optional side = find_gemm_input(rewriter, step, is_open_integer_gemm);
  if (!side) return std::nullopt;
  CombineBytes combine = *step.as<CombineBytes>();
  if (*side == 1) {
    std::swap(combine.zero_points[0], combine.zero_points[1]);
    std::swap(combine.scales[0], combine.scales[1]);
  }
  Step gemm = *rewriter.producer(step.inputs[*side]);
  integer_epilogue_of(gemm.primitive)->combine = combine;
  gemm.inputs.push_back(step.inputs[1 - *side]);
  return rewriter.emit_again(std::move(gemm));
}

}  // namespace

std::span<const Rule> epilogue_rules() {
  static constexpr Rule table[] = {
      {"fuse_epilogue", kinds<Map>, fuse_epilogue, Phase::fuse},
      {"fuse_prologue", kinds<Reduce>, fuse_prologue, Phase::fuse},
      {"fuse_lookup", kinds<Lookup>, fuse_lookup, Phase::fuse},
      {"fuse_integer_residual", kinds<CombineBytes>, fuse_integer_residual, Phase::fuse},
  };
  return table;
}

}  // namespace falconet
