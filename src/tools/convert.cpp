#include "tools/convert.h"

#include <algorithm>
#include <cstring>

#include "tools/edit/equivalence.h"
#include "tools/edit/halve.h"
#include "tools/edit/simplify.h"
#include "tools/edit/tidy.h"
#include "tools/input_flags.h"

namespace falconet::tools {
namespace {

// Declares the shapes that --shape gave, and if no other is open, those of the outputs.
void fix_shapes(Document& document, const Model& model, const Sample& sample,
                const Workbench& bench) {
  const std::map shapes = match_input_flags(model, bench.setup.inputs).shapes;
  if (shapes.empty()) return;
  bool all_are_fixed = true;
  for (const ValueInfo& input : model.inputs()) {
    if (!shapes.contains(input.name) || input.is_optional) {
      all_are_fixed = all_are_fixed && has_fixed_shape(input);
      continue;
    }
    std::ranges::find(document.graph.inputs, input.name, &onnx::ValueInfoProto::name)
        ->set_type({input.dtype, shapes.at(input.name)});
  }
  if (!all_are_fixed) return;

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

Sample sample_to_check_on(const Model& model, const ConvertRequest& request, Console& console) {
  check_addressees(request.setup.inputs, {request.model});
  try {
    const Feeds feeds = make_feeds(model, request.setup.inputs);
    for (const std::string& note : feeds.notes) console.note(note);
    return feeds.tensors;
  } catch (const Error& error) {
    const bool asks_for_shape = std::strstr(error.what(), "add: --shape") != nullptr;
    if (!asks_for_shape || request.keep_open) throw;
    fail(error.code(), "{}\nThat fixes the sizes. With --keep-open, they serve only the check.",
         error.what());
  }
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
  if (!request.keep_open) fix_shapes(document, model, sample, bench);
  simplify(document, sample, bench, NarrowWeights::keep);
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
