#include "runtime/compiler.h"

#include <algorithm>

#include "backends/reference/compute.h"
#include "core/tensor_access.h"
#include "runtime/slot.h"

namespace falconet {
namespace {

// Up to this many elements, the reference loops finish before a program would be compiled.
constexpr Index small_constant_count = 2048;

bool is_small(std::span<const HostView> views) {
  return std::all_of(views.begin(), views.end(),
                     [](const HostView& view) { return view.count() <= small_constant_count; });
}

}  // namespace

Target::Target(std::shared_ptr<const Backend> device)
    : backend(std::move(device)), share_memory(backend->traits().optimizes) {}

std::unique_ptr<Executable> Compiler::compile(Program& program) {
  const PassContext context = pass_context();
  rewrite(program, context);
  return compile_rewritten(program, context);
}

PassContext Compiler::pass_context() {
  const ThreadPlacement& placement = call_.team.placement();
  return {*this,
          *target_.backend,
          target_.is_enabled,
          target_.share_memory,
          placement.threads(),
          placement.secondary.threads == 0};
}

std::unique_ptr<Executable> Compiler::compile_rewritten(Program& program,
                                                        const PassContext& context) {
  arrange(program, context);
  return target_.backend->compile(program, {constants(), *this, call_.deadline, context.threads});
}

void Compiler::evaluate(const Primitive& primitive, std::span<const HostView> inputs,
                        std::span<const HostView> outputs) {
  // Data movement goes to the reference at any size: it needs no copy of a large table first.
  const bool only_moves = is_logical(primitive) || std::holds_alternative<Gather>(primitive);
  if (only_moves || (is_small(inputs) && is_small(outputs))) {
    reference::compute(primitive, {inputs, outputs, call_.deadline});
    return;
  }

  Program program;
  Builder b(program, *this);
  std::vector<Tensor> copies;
  std::vector<Value> values;
  std::vector<std::byte*> operands;
  for (HostView input : inputs) {
    const Shape shape = input.shape;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (input.strides[axis] == 0) input.shape[axis] = std::min<Index>(shape[axis], 1);
    }
    values.push_back(b.broadcast(b.input(input.type()), shape));
    if (!is_dense_and_aligned(input))
      input = TensorAccess::view(copies.emplace_back(copy_of(input)));
    operands.push_back(input.data);
  }
  std::vector<TensorType> types;
  for (const HostView& output : outputs) {
    types.push_back(output.type());
    operands.push_back(output.data);
  }
  for (const Value& result : b.emit(primitive, values, types)) program.outputs.push_back(result.id);
  Target host = target_;
  host.backend = target_.backend->host();
  Workspace().run(program, *Compiler(host, call_).compile(program), operands,
                  {call_.team, call_.deadline});
}

}  // namespace falconet
