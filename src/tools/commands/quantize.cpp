// `falconet quantize`: static post-training quantization to int8, written in the QDQ form.
#include "files/file.h"
#include "tools/commands/commands.h"
#include "tools/edit/cleanup.h"
#include "tools/edit/equivalence.h"
#include "tools/edit/model_files.h"
#include "tools/edit/opset_upgrade.h"
#include "tools/edit/simplify.h"
#include "tools/flags/shared_flags.h"
#include "tools/quantization/bias_correction.h"
#include "tools/quantization/report.h"
#include "tools/runner/input_flags.h"

namespace falconet::tools {
namespace {

struct QuantizeOptions {
  std::filesystem::path model;
  Destination destination;
  std::vector<std::string> data;  // [NAME=]DIR
  Setup setup;
  RangeMethod method = RangeMethod::mse;
  WeightFormat weight_format = WeightFormat::uint8;
  std::optional<double> max_error;
  std::filesystem::path json;
};

// The model in the form that the quantizer works on, checked against the original.
Network prepare_network(Document document, const Samples& samples,
                        const EvaluationContext& context) {
  Sample first;
  std::vector<NamedTensor> expected;
  samples.for_each(1, "running the original", [&](const Sample& sample) {
    first = sample;
    expected = outputs_of(document, sample, context);
  });
  remove_unused(document.graph);
  upgrade_to_opset_13(document, first, context);
  simplify(document, first, context, NarrowWeights::widen);
  const Discrepancy discrepancy = worst_discrepancy(outputs_of(document, first, context), expected);
  if (discrepancy.relative_error > default_tolerance(Precision::fp32)) {
    fail(ErrorCode::unsupported, "{}: simplifying the model changed its results: {}",
         context.model_name, discrepancy.description);
  }
  return {std::move(document), first, context};
}

Status quantize_model(const QuantizeOptions& options, Console& console) {
  auto [model, original] = load_model(options.model);
  options.destination.check();
  if (!options.json.empty()) Destination{options.json}.check();
  check_model_prefixes(options.setup.inputs, {options.model});
  const Samples samples(model, options.data, options.setup.inputs, console);
  normalize(original);
  const Network network = prepare_network(original, samples, {model.name(), options.setup});
  if (network.layers().empty()) {
    fail(ErrorCode::invalid_argument,
         "{}: there is nothing to quantize: outside its branches, loops and functions, the model "
         "has no Conv, ConvTranspose, Gemm or MatMul with float32 weights",
         model.name());
  }

  const Calibration calibration = calibrate(network, samples, options.method);
  QdqWriter writer(network, calibration.grids, options.weight_format);
  const std::vector layer_errors = correct_biases(network, samples, writer);
  const FloatLayers in_float = choose_float_layers(network, writer, samples, options.max_error);
  if (in_float.nodes.size() == network.layers().size()) {
    console.print(
        "FAILED, so nothing was written: even one int8 layer passes the --max-error of {}",
        options.max_error.value_or(0));
    return Status::check_failed;
  }

  Document document = writer.write(network.select(in_float.nodes));
  normalize(document);
  remove_unused(document.graph);
  const ModelFiles files(document, options.destination);
  files.write();

  QuantizationReport report(network, layer_errors, in_float);
  report.sample_count = calibration.sample_count;
  report.bytes_before = weight_bytes(original);
  report.bytes_after = weight_bytes(document);
  report.files = files.description();
  if (!options.json.empty()) files::write_file(options.json, report.to_json());
  report.print(console);
  return Status::success;
}

}  // namespace

Action define_quantize(CLI::App& command) {
  using enum RangeMethod;
  static const std::map<std::string, RangeMethod> methods{
      {"mse", mse}, {"minmax", minmax}, {"percentile", percentile}, {"entropy", entropy}};
  const auto options = std::make_shared<QuantizeOptions>();
  add_editing_flags(command, options->model, options->destination, options->setup);
  command.add_option("--data", options->data, "Pictures or .npy files like those it will meet")
      ->type_name("[NAME=]DIR")
      ->allow_extra_args(false)
      ->required();
  command
      .add_option_function<std::string>(
          "--method", [options](const std::string& name) { options->method = methods.at(name); },
          "How ranges are chosen (default mse)")
      ->check(CLI::IsMember(methods));
  command
      .add_option("--max-error", options->max_error,
                  "Keeps layers in float until the outputs' relative error is within this")
      ->check(at_least(0));
  const auto add_format = [&](const char* flag, WeightFormat format, const char* help) {
    return command.add_flag_callback(
        flag, [options, format] { options->weight_format = format; }, help);
  };
  add_format("--reduce-range", WeightFormat::int7,
             "7-bit weights in int8, which ONNX Runtime multiplies faster")
      ->excludes(add_format("--signed-weights", WeightFormat::int8,
                            "The weights as int8 in place of uint8, for engines that need it"));
  command.add_option("--json", options->json, "Writes the report as JSON")->type_name("FILE");
  return [options](Console& console) { return quantize_model(*options, console); };
}

}  // namespace falconet::tools
