// Applies elementwise work on a concatenation of products to each part instead, where it folds into
// the weights or becomes the epilogue.
#include <algorithm>
#include <unordered_set>

#include "passes/passes.h"
#include "passes/rewriter.h"

namespace falconet {
namespace {

class Distributor {
 public:
  Distributor(const Program& program, const Backend& backend)
      : only_maps_read_(program.values.size()) {
    const Dataflow flow(program);
    const auto is_plain_map = [&](std::size_t reader) {
      if (reader == Dataflow::nobody) return false;
      const Step& step = program.steps[reader];
      const auto keeps_type = [&](ValueId input) {
        return program.dtype(input) == program.dtype(step.outputs[0]);
      };
      return step.as<Map>() && backend.fuses(*step.as<Map>()) &&
             std::ranges::all_of(step.inputs, keeps_type);
    };
    for (ValueId value = 0; value < only_maps_read_.size(); ++value) {
      only_maps_read_[value] = std::ranges::all_of(flow.readers(value), is_plain_map);
    }
  }

  std::optional<Value> visit(Rewriter& rewriter, const Step& step) {
    if (step.as<Concat>() != nullptr && only_maps_read_[step.outputs[0]]) {
      const auto is_free_product = [&](ValueId part) {
        const Step* producer = rewriter.producer(part);
        return producer != nullptr && epilogue_of(producer->primitive) != nullptr &&
               rewriter.has_one_reader(part);
      };
      if (std::ranges::all_of(step.inputs, is_free_product)) dissolving_.insert(step.outputs[0]);
    }
    const auto* whole = std::ranges::find_if(
        step.inputs, [&](ValueId input) { return dissolving_.contains(input); });
    if (whole == step.inputs.end()) return std::nullopt;
    const Value result = distribute(rewriter, step, *rewriter.producer(*whole));
    if (only_maps_read_[step.outputs[0]]) dissolving_.insert(result.id);
    return result;
  }

 private:
  static Value distribute(Rewriter& rewriter, const Step& map, Step concat) {
    Builder& b = rewriter.builder();
    const Index axis = concat.as<Concat>()->axis;
    Index start = 0;
    for (ValueId& part : concat.inputs) {
      const TensorType type = rewriter.program().type(part);
      std::vector<Value> inputs;
      for (const ValueId input : map.inputs) {
        inputs.push_back(rewriter.part_of(input, axis, {start, start + type.shape[axis]}));
      }
      part = b.emit(map.primitive, inputs, {type}).front().id;
      start += type.shape[axis];
    }
    return rewriter.emit_again(std::move(concat));
  }

  std::vector<bool> only_maps_read_;
  std::unordered_set<ValueId> dissolving_;  // Concatenations that will lose all their readers.
};

}  // namespace

void distribute_maps(Program& program, const PassContext& context) {
  if (std::ranges::none_of(program.steps, [](const Step& step) { return step.as<Concat>(); })) {
    return;
  }
  Distributor distributor(program, context.backend);
  Rewriter::apply(program, context.build, [&](Rewriter& rewriter, const Step& step) {
    return distributor.visit(rewriter, step);
  });
}

}  // namespace falconet
