// Makes a Map the epilogue of the Conv or MatMul whose result only it reads.
#include "passes/passes.h"

namespace falconet {
namespace {

// Of several candidates the latest is best, as the others are ready by the time it runs.
std::optional<std::size_t> find_product_input(const Program& program, const Dataflow& flow,
                                              const Step& map) {
  std::optional<std::size_t> best;
  for (std::size_t input = 0; input < map.inputs.size(); ++input) {
    const ValueId value = map.inputs[input];
    const std::size_t producer = flow.producer(value);
    if (producer == Dataflow::nobody || !flow.has_one_reader(value)) continue;
    const Expression* epilogue = epilogue_of(program.steps[producer].primitive);
    if (epilogue == nullptr || !epilogue->empty() ||
        program.dtype(value) != program.dtype(map.outputs[0])) {
      continue;
    }
    if (!best || producer > flow.producer(map.inputs[*best])) best = input;
  }
  return best;
}

Step with_epilogue(Step product, const Step& map, std::size_t result_input) {
  Expression& epilogue = *epilogue_of(product.primitive);
  epilogue = map.as<Map>()->expression;
  for (Instruction& instruction : epilogue) {
    if (instruction.op != Op::operand) continue;
    std::size_t& operand = instruction.arguments[0];
    if (operand == result_input) {
      operand = 0;
    } else if (operand < result_input) {
      ++operand;
    }
  }
  for (std::size_t input = 0; input < map.inputs.size(); ++input) {
    if (input != result_input) product.inputs.push_back(map.inputs[input]);
  }
  product.outputs = map.outputs;
  product.absorb_nodes(map);
  return product;
}

}  // namespace

void fuse_epilogues(Program& program, const PassContext& context) {
  const Dataflow flow(program);
  for (Step& step : program.steps) {
    const auto* map = step.as<Map>();
    if (map == nullptr || !context.backend.fuses(*map)) continue;
    if (const std::optional input = find_product_input(program, flow, step)) {
      step = with_epilogue(program.steps[flow.producer(step.inputs[*input])], step, *input);
    }
  }
}

}  // namespace falconet
