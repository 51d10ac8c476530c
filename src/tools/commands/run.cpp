// `falconet run`: one run, with its outputs summarized, saved, named as classes or drawn.
#include "falconet/operations.h"
#include "files/file.h"
#include "files/labels.h"
#include "tools/commands/commands.h"
#include "tools/flags/shared_flags.h"
#include "tools/outputs/classes.h"
#include "tools/outputs/detections.h"
#include "tools/outputs/output_files.h"
#include "tools/runner/model_graph.h"
#include "tools/runner/runner.h"
#include "tools/runner/values.h"

namespace falconet::tools {
namespace {

struct RunModelOptions {
  std::filesystem::path model;
  Setup setup;
  std::filesystem::path output_folder;
  std::filesystem::path labels;
  int top = 5;  // How many classes to name.
  DetectOptions detect;
};

// Scores and boxes are the real numbers that a quantized output stands for.
std::vector<NamedTensor> dequantized(std::vector<NamedTensor> results, const Model& model) {
  for (auto& [name, tensor] : results) {
    tensor.set_quantization(quantization_of(model, name));
    if (tensor.quantization()) tensor = convert(tensor, DType::f32);
  }
  return results;
}

Status run_model(const RunModelOptions& options, Console& console) {
  std::vector<std::string> labels;
  if (!options.labels.empty()) labels = files::decode_file(options.labels, files::decode_labels);
  check(options.detect);

  std::vector<FedPicture> pictures;
  Runner runner = open_runner(options.model, options.setup, console, &pictures);
  const Stopwatch preparing;
  runner.prepare();
  const double prepare_milliseconds = preparing.milliseconds();
  const double run_milliseconds = runner.run();

  const SessionReport report = runner.session().report();
  for (const std::string& warning : warnings_of(report)) console.note(warning);
  console.note(message("prepared in {:.1f} ms and ran in {:.1f} ms on {}", prepare_milliseconds,
                       run_milliseconds, describe(report)));

  const std::vector<NamedTensor> results = runner.results();
  Table table({"output", "type", "shape", "values"});
  for (const auto& [name, tensor] : results) {
    table.add({name, std::string(to_string(tensor.dtype())), to_string(tensor.shape()),
               summarize(tensor)});
  }
  console.print(table);

  if (!options.output_folder.empty()) {
    const auto paths = save_tensors(results, options.output_folder);
    for (std::size_t index = 0; index < paths.size(); ++index) {
      console.note(message("wrote {} to {}", quote(results[index].name), paths[index].string()));
    }
  }
  const std::vector reals = dequantized(results, runner.session().model());
  if (!options.detect.head.empty()) {
    print_detections(options.detect, reals, pictures, labels, console);
  } else if (!labels.empty()) {
    print_classes(reals, labels, options.labels, options.top, console);
  }
  return Status::success;
}

void add_detect_flags(CLI::App& command, DetectOptions& detect) {
  auto* head =
      command
          .add_option(
              "--detect", detect.head,
              "Lists boxes from yolox, yolov5 or yolov8, whose preprocessing becomes the default")
          ->group("Detecting");
  const auto add = [&](const char* flag, auto& value, const char* help) {
    return command.add_option(flag, value, help)->needs(head)->group("Detecting");
  };
  add("--draw", detect.drawing, "Draws them into the picture, as PNG or JPEG")->type_name("FILE");
  add("--min-score", detect.min_score, "Boxes score more than this (default 0.25)")
      ->check(at_least(0));
  add("--max-overlap", detect.max_overlap, "Intersection over union within a class (default 0.45)")
      ->check(at_least(0));
  add("--keypoints", detect.keypoints, "How many follow the classes, as in YOLOv8-pose")
      ->check(at_least(0));
  add("--extras", detect.extras, "How many other values come last, as in YOLOv8-seg")
      ->check(at_least(0));
}

}  // namespace

Action define_run(CLI::App& command) {
  const auto options = std::make_shared<RunModelOptions>();
  command.add_option("MODEL", options->model, "An ONNX or TFLite file")->required();
  command.add_option("--output", options->output_folder, "Writes each output to DIR/NAME.npy")
      ->type_name("DIR");
  auto* labels = command.add_option("--labels", options->labels, "Class names, one to a line")
                     ->type_name("FILE");
  add_detect_flags(command, options->detect);
  command.add_option("--top", options->top, "How many classes to name")
      ->check(at_least(1))
      ->needs(labels)
      ->excludes("--detect")
      ->capture_default_str();
  add_setup_flags(command, options->setup, DefaultTimeout::none);
  return [options, &command](Console& console) {
    const auto was_given = [&](const char* flag) { return command.count(flag) > 0; };
    assume_preprocessing(options->detect, options->setup.inputs, was_given, console);
    return run_model(*options, console);
  };
}

}  // namespace falconet::tools
