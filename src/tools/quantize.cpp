#include "tools/quantize.h"

#include "files/file.h"
#include "tools/edit/equivalence.h"
#include "tools/edit/simplify.h"
#include "tools/edit/tidy.h"
#include "tools/edit/upgrade.h"
#include "tools/input_flags.h"
#include "tools/quantize/bias_correction.h"
#include "tools/quantize/report.h"

namespace falconet::tools {
namespace {

// The model in the form that the quantizer works on, checked against the original.
Network prepare_network(Document document, const Samples& samples, const Workbench& bench) {
  Sample first;
  std::vector<NamedTensor> expected;
  samples.for_each(1, "running the original", [&](const Sample& sample) {
    first = sample;
    expected = outputs_of(document, sample, bench);
  });
  remove_unused(document.graph);
  upgrade_to_opset_13(document, first, bench);
  simplify(document, first, bench, NarrowWeights::widen);
  const Discrepancy discrepancy = worst_discrepancy(outputs_of(document, first, bench), expected);
  if (discrepancy.relative_error > default_tolerance(Precision::fp32)) {
    fail(ErrorCode::unsupported, "{}: simplifying the model changed its results: {}",
         bench.model_name, discrepancy.description);
  }
  return {std::move(document), first, bench};
}

}  // namespace

Status quantize(const QuantizeRequest& request, Console& console) {
  auto [model, original] = load_model(request.model);
  request.destination.check();
  if (!request.json.empty()) Destination{request.json}.check();
  check_addressees(request.setup.inputs, {request.model});
  const Samples samples(model, request.data, request.setup.inputs, console);
  normalize(original);
  const Network network = prepare_network(original, samples, {model.name(), request.setup});
  if (network.layers().empty()) {
    fail(ErrorCode::invalid_argument,
         "{}: there is nothing to quantize: outside its branches, loops and functions, the model "
         "has no Conv, ConvTranspose, Gemm or MatMul with float32 weights",
         model.name());
  }

  const Calibration calibration = calibrate(network, samples, request.method);
  QdqWriter writer(network, calibration.grids, request.weight_format);
  const std::vector layer_errors = correct_biases(network, samples, writer);
  const FloatLayers in_float = choose_float_layers(network, writer, samples, request.max_error);
  if (in_float.nodes.size() == network.layers().size()) {
    console.print(
        "FAILED, so nothing was written: even one int8 layer passes the --max-error of {}",
        request.max_error.value_or(0));
    return Status::check_failed;
  }

  Document document = writer.write(network.select(in_float.nodes));
  normalize(document);
  remove_unused(document.graph);
  const ModelFiles files(document, request.destination);
  files.write();

  QuantizationReport report(network, layer_errors, in_float);
  report.sample_count = calibration.sample_count;
  report.bytes_before = weight_bytes(original);
  report.bytes_after = weight_bytes(document);
  report.files = files.description();
  if (!request.json.empty()) files::write_file(request.json, report.to_json());
  report.print(console);
  return Status::fine;
}

}  // namespace falconet::tools
