// ONNX has no assertion. An index out of bounds is no substitute, since some engines answer it with
// zeros, but none can reshape one element to four. The outputs are then gathered at an index that
// comes out of that Reshape, so no optimizer can drop it either.
#include "tools/edit/guards.h"

#include <set>

#include "core/fail.h"
#include "tools/edit/name_generator.h"
#include "tools/edit/use_def.h"

namespace falconet::tools {
namespace {

constexpr Index onnx_int64 = 7;
constexpr std::int64_t first_opset_with_axes_as_input = 13;

class GuardWriter {
 public:
  explicit GuardWriter(Document& document)
      : document_(document),
        graph_(document.graph),
        name_generator_(graph_),
        zeros_(add_integers("guard_zeros", {0}, {1})),
        zero_(add_integers("guard_zero", {0}, {})) {}

  void check(const Guard& guard) {
    const std::string truth = add("Cast", {guard.condition}, "guard_truth");
    graph_.nodes.back().set_integer("to", onnx_int64);
    const std::string length =
        add("Gather", {add_integers("guard_lengths", {2, 1}, {2}), truth}, "guard_length");
    // With only one axis left to data, OpenVINO infers its length and drops the Reshape.
    const std::string square = add("Concat", {length, length}, "guard_square");
    graph_.nodes.back().set_integer("axis", 0);
    const std::string checked = add("Reshape", {zeros_, square}, "guard_checked");
    graph_.nodes.back().name = name_generator_.fresh(guard.error_message);
    zero_ = add("Gather", {add("Gather", {checked, zero_}, "guard_row"), zero_}, "guard_zero");
  }

  void depend_on_checks(const std::string& output) {
    const std::string unchecked = name_generator_.fresh(output + "_unchecked");
    const std::vector declared = graph_.outputs;
    rename_values(graph_, {{output, unchecked}});
    graph_.outputs = declared;

    const std::string stacked = add("Unsqueeze", {unchecked}, output + "_stacked");
    if (standard_opset(document_) >= first_opset_with_axes_as_input) {
      graph_.nodes.back().inputs.push_back(zeros_);
    } else {
      graph_.nodes.back().set_integers("axes", {0});
    }
    graph_.nodes.push_back({"Gather", {stacked, zero_}, {output}});
  }

 private:
  std::string add_integers(const std::string& base, std::vector<Index> values, const Shape& shape) {
    return name_generator_.add_constant(graph_, base, std::move(values), shape);
  }

  std::string add(std::string op_type, Names inputs, const std::string& base) {
    graph_.nodes.push_back({std::move(op_type), std::move(inputs), {name_generator_.fresh(base)}});
    return graph_.nodes.back().outputs.front();
  }

  Document& document_;
  GraphProto& graph_;
  NameGenerator name_generator_;
  std::string zeros_;
  std::string zero_;  // A scalar that depends on every check so far.
};

}  // namespace

void install_guards(Document& document, std::span<const Guard> guards, const Model& original) {
  if (guards.empty()) return;
  const UseDef use_def(document.graph);
  std::set<std::string> computed;
  for (const ValueInfo& output : original.outputs()) {
    const bool is_tensor = !output.is_sequence && !output.is_optional;
    if (is_tensor && use_def.producer(output.name) != UseDef::no_node) computed.insert(output.name);
  }
  if (computed.empty()) {
    fail(ErrorCode::unsupported,
         "{}: {}, and the model has no tensor among its outputs that could fail in its place; add "
         "--keep-open",
         original.name(), guards.front().error_message);
  }

  GuardWriter writer(document);
  for (const Guard& guard : guards) {
    std::erase_if(document.graph.outputs,
                  [&](const auto& output) { return output.name == guard.condition; });
    writer.check(guard);
  }
  for (const std::string& output : computed) writer.depend_on_checks(output);
}

}  // namespace falconet::tools
