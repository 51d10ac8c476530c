#include "tools/verify.h"

#include <algorithm>
#include <map>
#include <set>

#include "tools/model_graph.h"
#include "tools/runner.h"
#include "tools/values.h"

namespace falconet::tools {
namespace {

Values by_name(const std::vector<NamedTensor>& tensors) {
  Values values;
  for (const auto& [name, tensor] : tensors) values.emplace(name, tensor);
  return values;
}

// The values that nodes make, less those around sequences and optionals: extra outputs are tensors.
std::vector<std::string> inner_values(const Graph& graph) {
  std::set<NameId> wanted;
  for (const GraphNode& node : graph.nodes) wanted.insert(node.outputs.begin(), node.outputs.end());
  for (const GraphNode& node : graph.nodes) {
    const std::string& op_type = node.info.op_type;
    if (op_type.find("Sequence") == std::string::npos && !op_type.starts_with("Optional")) continue;
    for (const NameId name : node.inputs) wanted.erase(name);
    for (const NameId name : node.outputs) wanted.erase(name);
  }
  wanted.erase(omitted);
  std::vector<std::string> names(wanted.size());
  std::ranges::transform(wanted, names.begin(), [&](NameId name) { return graph.names[name]; });
  return names;
}

class Verifier {
 public:
  Verifier(const VerifyRequest& request, Console& console)
      : request_(request),
        console_(console),
        runner_(open_runner(request.path, request.setup, console)),
        tolerance_(
            request.tolerance.value_or(default_tolerance(runner_.session().report().precision))) {}

  Status verify() {
    if (outputs_agree()) {
      console_.print("OK: every output is within {} of the reference", tolerance_);
      return Status::fine;
    }
    console_.blank_line();
    name_first_fault();
    return Status::check_failed;
  }

 private:
  Values run_on(SessionOptions options, const std::vector<std::string>& extra_outputs) {
    options.extra_outputs = extra_outputs;
    Runner runner(Session(runner_.session().model(), options), runner_.feeds(),
                  run_options(request_.setup));
    console_.progress(message("running on {}", runner.session().device().name()));
    runner.run();
    return by_name(runner.results());
  }

  Values run_reference(const std::vector<std::string>& extra_outputs) {
    return run_on({.device = Device::open("reference")}, extra_outputs);
  }

  // Gives what is wrong with a value, or the empty string.
  std::string fault_in(const std::string& name, const Values& actual,
                       const Values& expected) const {
    if (actual.contains(name) != expected.contains(name)) return "exists on only one side";
    if (!actual.contains(name)) return "";
    if (has_nan(actual.at(name))) {
      return has_nan(expected.at(name)) ? "holds NaN, as it does on the reference"
                                        : "holds NaN, which it does not on the reference";
    }
    const Discrepancy discrepancy = measure_discrepancy(actual.at(name), expected.at(name));
    return discrepancy.relative_error <= tolerance_ ? "" : "diverges: " + discrepancy.description;
  }

  bool outputs_agree() {
    runner_.run();
    const Values actual = by_name(runner_.results());
    const Values expected = run_reference({});
    Values either = actual;
    either.insert(expected.begin(), expected.end());

    bool all_agree = true;
    Table table({"output", describe(runner_.session().report()) + " against the reference"});
    for (const auto& [name, tensor] : either) {
      const std::string fault = fault_in(name, actual, expected);
      table.add({name, fault.empty() ? measure_discrepancy(tensor, expected.at(name)).description
                                     : fault});
      all_agree = all_agree && fault.empty();
    }
    console_.print(table);
    return all_agree;
  }

  void name_first_fault() {
    for (const auto& [name, tensor] : runner_.feeds()) {
      if (has_nan(tensor)) return console_.print("FAILED: input {} already holds NaN", quote(name));
    }
    const Graph graph = read_graph(request_.path).file.graph;
    const std::vector<std::string> names = inner_values(graph);
    const Values actual = run_on(session_options(request_.setup), names);
    const Values expected = run_reference(names);
    for (const GraphNode& node : graph.nodes) {
      for (const NameId output : node.outputs) {
        if (output == omitted) continue;
        const std::string fault = fault_in(graph.names[output], actual, expected);
        if (fault.empty()) continue;
        console_.print("FAILED first at node {} ({}): its output {} {}", quote(node.info.name),
                       node.info.op_type, quote(graph.names[output]), fault);
        return print_ranges_of_inputs(graph, node, actual);
      }
    }
    console_.print(
        "FAILED, yet every node agrees when its output is kept. The difference comes "
        "from fusing nodes, or from inside a sequence.");
  }

  // What went into the node usually shows why: a negative number, an infinity, a huge range.
  void print_ranges_of_inputs(const Graph& graph, const GraphNode& node, Values values) {
    values.merge(by_name(runner_.feeds()));
    for (const NameId input : node.inputs) {
      const auto found = input == omitted ? values.end() : values.find(graph.names[input]);
      if (found == values.end()) continue;
      console_.print("  it reads {} {}: {}", quote(found->first), found->second.shape(),
                     summarize(found->second));
    }
  }

  const VerifyRequest& request_;
  Console& console_;
  Runner runner_;
  double tolerance_;
};

}  // namespace

Status verify(const VerifyRequest& request, Console& console) {
  if (std::filesystem::is_directory(request.path)) return verify_test_data(request, console);
  return Verifier(request, console).verify();
}

}  // namespace falconet::tools
