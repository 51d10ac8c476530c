#include "ir/constant.h"

#include <unordered_map>

#include "core/memory.h"
#include "ir/view.h"

namespace falconet {
namespace {

ConstantData data_of(const StoredTensor& tensor) {
  return {HostView::dense(tensor.bytes.data.data(), tensor.type), tensor.bytes.owner};
}

// One evaluation, which computes each recipe of a shared chain once.
class Evaluation {
 public:
  explicit Evaluation(Evaluator& evaluator) : evaluator_(evaluator) {}

  const ConstantData& data(const Constant& constant) {
    if (const auto found = done_.find(&constant); found != done_.end()) return found->second;
    ConstantData result = compute(constant);
    return done_.emplace(&constant, std::move(result)).first->second;
  }

 private:
  ConstantData compute(const Constant& constant) {
    if (const auto* tensor = std::get_if<StoredTensor>(&constant.source)) return data_of(*tensor);
    const auto& recipe = std::get<Recipe>(constant.source);
    std::vector<HostView> inputs;
    inputs.reserve(recipe.operands.size());
    for (const ConstantPtr& operand : recipe.operands) inputs.push_back(data(*operand).view);

    if (is_logical(recipe.primitive)) {
      const HostView& input = inputs.front();
      const Shape& shape = constant.type.shape;
      if (const std::optional view =
              view_of_output(recipe.primitive, input.shape, {.strides = input.strides}, shape)) {
        return {{input.address(view->offset), input.dtype, shape, view->strides},
                data(*recipe.operands.front()).owner};
      }
    }

    std::vector<std::shared_ptr<Memory>> memories;
    std::vector<HostView> outputs;
    for (const TensorType& type : recipe.output_types) {
      memories.push_back(std::make_shared<Memory>(type.bytes()));
      outputs.push_back(HostView::dense(memories.back()->data(), type));
    }
    evaluator_.evaluate(recipe.primitive, inputs, outputs);
    return {outputs[recipe.output], memories[recipe.output]};
  }

  Evaluator& evaluator_;
  std::unordered_map<const Constant*, ConstantData> done_;
};

}  // namespace

ConstantData evaluate(const Constant& constant, Evaluator& evaluator) {
  if (const auto* tensor = std::get_if<StoredTensor>(&constant.source)) return data_of(*tensor);
  return Evaluation(evaluator).data(constant);
}

std::optional<double> uniform_value(const Constant& constant, Evaluator& evaluator) {
  if (constant.type.count() == 1) return evaluate(constant, evaluator).view.load<double>(0);
  const Recipe* recipe = constant.recipe();
  if (recipe == nullptr || !is_logical(recipe->primitive) || recipe->operands.size() != 1) {
    return std::nullopt;
  }
  return uniform_value(*recipe->operands.front(), evaluator);
}

ConstantPtr without_repeats(ConstantPtr constant) {
  while (constant->recipe() && std::holds_alternative<Broadcast>(constant->recipe()->primitive)) {
    constant = constant->recipe()->operands.front();
  }
  return constant;
}

}  // namespace falconet
