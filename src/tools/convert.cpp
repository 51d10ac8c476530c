#include "tools/convert.h"

#include <algorithm>

#include "tools/edit/branches.h"
#include "tools/edit/equivalence.h"
#include "tools/edit/halve.h"
#include "tools/edit/simplify.h"
#include "tools/edit/tidy.h"
#include "tools/input_flags.h"

namespace falconet::tools {
namespace {

using Shapes = std::map<std::string, Shape>;

// Declares the shapes that --shape gave. Gives the inputs that are still open.
Names fix_input_shapes(Document& document, const Model& model, const Shapes& shapes) {
  Names open;
  for (const ValueInfo& input : model.inputs()) {
    if (shapes.contains(input.name) && !input.is_optional) {
      std::ranges::find(document.graph.inputs, input.name, &onnx::ValueInfoProto::name)
          ->set_type({input.dtype, shapes.at(input.name)});
    } else if (!has_fixed_shape(input)) {
      open.push_back(input.name);
    }
  }
  return open;
}

void fix_output_shapes(Document& document, const Model& model, const Sample& sample,
                       const Workbench& bench) {
  const std::unordered_set settled = values_of_settled_shape(document, sample, bench);
  Names names;
  for (const ValueInfo& output : model.outputs()) {
    if (output.is_sequence || output.is_optional || !settled.contains(output.name)) continue;
    names.push_back(output.name);
  }
  const Values values = Trial(document, names, bench).run(sample);
  for (onnx::ValueInfoProto& output : document.graph.outputs) {
    const auto found = values.find(output.name);
    if (found != values.end()) output.set_type({found->second.dtype(), found->second.shape()});
  }
}

std::vector<Guard> fix_shapes(Document& document, const Model& model, const Sample& sample,
                              const Workbench& bench, Console& console) {
  const Shapes shapes = match_input_flags(model, bench.setup.inputs).shapes;
  const Names open = fix_input_shapes(document, model, shapes);
  if (!open.empty()) {
    Document scrap = document;  // Only to learn whether the remark is due.
    if (!shapes.empty() && remove_dead_branches(scrap, sample, bench).count > 0) {
      console.note(
          message("input {} stays open, so branches that these shapes rule out stay too, and other "
                  "engines may refuse them; give it a --shape",
                  quote(open.front())));
    }
    return {};
  }
  const std::vector guards = remove_dead_branches(document, sample, bench).guards;
  for (const Guard& guard : guards) {
    console.note(guard.complaint + ", and is removed; inputs that ask for it give an error");
  }
  if (!shapes.empty()) fix_output_shapes(document, model, sample, bench);
  return guards;
}

Sample sample_to_check_on(const Model& model, const ConvertRequest& request, Console& console) {
  check_addressees(request.setup.inputs, {request.model});
  const Feeds feeds = make_feeds(
      model, request.setup.inputs,
      request.keep_open ? ""
                        : "\nThat fixes the sizes. With --keep-open, they serve only the check.");
  for (const std::string& note : feeds.notes) console.note(note);
  return feeds.tensors;
}

}  // namespace

Status convert(const ConvertRequest& request, Console& console) {
  const auto [model, original] = load_model(request.model);
  request.destination.check();
  const Workbench bench{model.name(), request.setup};
  const Sample sample = sample_to_check_on(model, request, console);
  // The edits trust the model, so let the engine find its faults first.
  console.progress("running the original");
  const std::vector expected = outputs_of(original, sample, bench);

  console.progress("simplifying");
  Document document = original;
  normalize(document);
  const std::int64_t bytes_before = weight_bytes(document);
  std::vector<Guard> guards;
  if (!request.keep_open) guards = fix_shapes(document, model, sample, bench, console);
  simplify(document, sample, bench, NarrowWeights::keep);
  install_guards(document, guards, model);
  if (request.half) {
    for (const std::string& name : halve_weights(document)) {
      console.note(message("{} stays in float32: its values do not fit float16", quote(name)));
    }
  }

  console.progress("checking the result");
  const ModelFiles files(document, request.destination);
  const Discrepancy discrepancy =
      worst_discrepancy(outputs_of(files.read_back(), sample, bench), expected);
  const double tolerance = request.tolerance.value_or(
      default_tolerance(request.half ? Precision::fp16 : Precision::fp32));
  if (discrepancy.relative_error > tolerance) {
    console.print("FAILED, so nothing was written: {}, past the --tolerance of {}",
                  discrepancy.description, tolerance);
    return Status::check_failed;
  }
  files.write();

  Table table({"wrote", files.description()});
  table.add(
      {"nodes", message("{} -> {}", original.graph.nodes.size(), document.graph.nodes.size())});
  table.add({"weights", message("{} -> {}", format_bytes(bytes_before),
                                format_bytes(weight_bytes(document)))});
  table.add({"checked", discrepancy.description});
  console.print(table);
  return Status::fine;
}

}  // namespace falconet::tools
