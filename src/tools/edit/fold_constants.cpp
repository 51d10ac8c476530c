// Constant folding on a document.
#include <algorithm>

#include "tools/edit/simplify.h"
#include "tools/edit/use_def.h"

namespace falconet::tools {
namespace {

// A result up to this size is always folded.
constexpr std::size_t small_constant_bytes = 1024;

// Whether the node produces tensors that depend on its inputs alone. Quantization is part of a
// model's form: engines recognize it, and so run in integers.
bool can_fold(const NodeProto& node) {
  const auto has_body = [](const auto& attribute) { return !attribute.graph.empty(); };
  return node.is_standard() && std::ranges::none_of(node.attributes, has_body) &&
         !draws_random_numbers(node) && node.op_type.find("Sequence") == std::string::npos &&
         !is_one_of(node, {"Dropout", "Optional", "QuantizeLinear", "DequantizeLinear"});
}

StoredTensor stored(const Tensor& tensor) {
  const auto owner =
      std::make_shared<const Mapping<const std::byte>>(tensor.map<const std::byte>());
  return {{tensor.dtype(), tensor.shape()}, {{owner->data(), owner->size()}, owner}};
}

class ConstantFolder {
 public:
  ConstantFolder(Document& document, NarrowWeights narrow_weights)
      : graph_(document.graph), use_def_(graph_), narrow_weights_(narrow_weights) {
    for (const TensorProto& tensor : graph_.initializers) {
      constant_bytes_[tensor.name] = tensor.value.type.bytes();
    }
  }

  /// The values that could be folded, given those of static shape.
  Names candidates(std::unordered_set<std::string> static_values) {
    static_values_ = std::move(static_values);
    Names names;
    auto known = constant_bytes_;
    for (const NodeProto& node : graph_.nodes) {
      if (!is_known(node, known)) continue;
      for (const std::string& output : node.outputs) known[names.emplace_back(output)] = 0;
    }
    return names;
  }

  void fold(const Values& values) {
    std::erase_if(graph_.nodes, [&](const NodeProto& node) {
      if (!is_known(node, constant_bytes_) || !is_worth_folding(node, values)) return false;
      for (const std::string& output : node.outputs) {
        const StoredTensor tensor = stored(values.at(output));
        constant_bytes_[output] = tensor.type.bytes();
        graph_.initializers.push_back(TensorProto::of(output, tensor));
      }
      return true;
    });
  }

 private:
  using Sizes = std::unordered_map<std::string, std::size_t>;

  bool is_known(const NodeProto& node, const Sizes& constants) const {
    const auto is_inner = [&](const std::string& name) {
      return !name.empty() && std::ranges::count(use_def_.consumers(name), UseDef::no_node) == 0;
    };
    if (!can_fold(node) || !std::ranges::all_of(node.outputs, is_inner)) return false;
    if (is_one_of(node, {"Shape", "Size"}) && static_values_.contains(node.inputs[0])) return true;
    return std::ranges::all_of(all_inputs_of(node),
                               [&](auto& name) { return constants.contains(name); });
  }

  bool is_worth_folding(const NodeProto& node, const Values& values) const {
    if (narrow_weights_ == NarrowWeights::widen && node.is("Cast")) return true;
    std::size_t freed = small_constant_bytes;
    for (const std::string& input : node.inputs) {
      const auto found = constant_bytes_.find(input);
      if (found != constant_bytes_.end() && use_def_.consumers(input).size() == 1) {
        freed += found->second;
      }
    }
    std::size_t added = 0;
    for (const std::string& output : node.outputs) added += stored(values.at(output)).type.bytes();
    return added <= freed;
  }

  GraphProto& graph_;
  UseDef use_def_;
  NarrowWeights narrow_weights_;
  Sizes constant_bytes_;
  std::unordered_set<std::string> static_values_;
};

}  // namespace

void fold_constants(Document& document, const Sample& sample, const EvaluationContext& context,
                    NarrowWeights narrow_weights) {
  const auto reads_shape = [](const NodeProto& node) { return is_one_of(node, {"Shape", "Size"}); };
  std::unordered_set<std::string> static_values;
  if (std::ranges::any_of(document.graph.nodes, reads_shape) &&
      std::ranges::all_of(open_document(document, context).inputs(), has_fixed_shape)) {
    static_values = values_of_static_shape(document, sample, context);
  }
  ConstantFolder folder(document, narrow_weights);
  folder.fold(
      Evaluator(document, folder.candidates(std::move(static_values)), context).run(sample));
}

}  // namespace falconet::tools
