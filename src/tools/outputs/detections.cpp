#include "tools/outputs/detections.h"

#include "falconet/drawing.h"
#include "falconet/files.h"
#include "falconet/operations.h"
#include "files/picture.h"

namespace falconet::tools {
namespace {

DetectorHead parse_head(std::string_view name) {
  if (name == "yolox") return DetectorHead::yolox;
  if (name == "yolov5") return DetectorHead::yolov5;
  if (name == "yolov8") return DetectorHead::yolov8;
  fail(ErrorCode::invalid_argument, "there is no detector {}; choose from yolox, yolov5, yolov8",
       quote(name));
}

// A wrong head, or keypoints taken for classes, would otherwise give plausible nonsense.
void check_class_count(const NamedTensor& output, const DetectorOptions& options,
                       Index label_count) {
  const Shape& shape = output.tensor.shape();
  const bool is_yolov8 = options.head == DetectorHead::yolov8;
  const Index values = shape[shape.rank() - (is_yolov8 ? 2 : 1)];
  const Index classes =
      values - (is_yolov8 ? 4 : 5) - Index{3} * options.keypoints - options.extras;
  if (label_count > 0 && classes != label_count) {
    fail(ErrorCode::invalid_argument,
         "there are {} labels, but {} of shape {} has {} classes; check --detect, --keypoints and "
         "--extras",
         label_count, quote(output.name), shape, classes);
  }
}

Table tabulate_detections(std::span<const Detection> detections,
                          const std::vector<std::string>& labels) {
  Table table({">score", ">left", ">top", ">right", ">bottom", ">class", "label"});
  for (const auto& [box, score, label, candidate] : detections) {
    std::vector<std::string> row{message("{:.3f}", score)};
    for (const float side : {box.left, box.top, box.right, box.bottom}) {
      row.push_back(message("{:.1f}", side));
    }
    row.insert(row.end(), {std::to_string(label), labels.empty() ? "" : labels.at(label)});
    table.add(row);
  }
  return table;
}

}  // namespace

void check(const DetectOptions& request) {
  if (!request.head.empty()) parse_head(request.head);
  if (!request.drawing.empty()) files::names_png(request.drawing);
}

void assume_preprocessing(const DetectOptions& request, InputOptions& inputs,
                          FunctionRef<bool(const char*)> was_given, Console& console) {
  if (request.head.empty()) return;
  const bool is_yolox = parse_head(request.head) == DetectorHead::yolox;
  std::vector<std::string> assumed;
  if (!was_given("--fit")) {
    inputs.fit = is_yolox ? "letterbox-top-left" : "letterbox";
    assumed.push_back("--fit " + inputs.fit);
  }
  if (is_yolox && !was_given("--bgr")) {
    inputs.bgr = true;
    assumed.emplace_back("--bgr");
  }
  if (is_yolox && !was_given("--std")) {
    inputs.deviation = {1};
    assumed.emplace_back("--std 1");
  }
  if (!assumed.empty()) console.note(message("{} takes {}", request.head, join(assumed, " ")));
}

void print_detections(const DetectOptions& request, const std::vector<NamedTensor>& results,
                      const std::vector<FedPicture>& pictures,
                      const std::vector<std::string>& labels, Console& console) {
  if (pictures.size() != 1 || results.empty()) {
    fail(ErrorCode::invalid_argument, "--detect needs one picture as an --input, and an output");
  }
  const auto& [pixels, back, size] = pictures.front();
  const Tensor output = convert(results.front().tensor, DType::f32);
  const DetectorOptions options{parse_head(request.head),  static_cast<int>(size[1]),
                                static_cast<int>(size[0]), request.min_score,
                                request.keypoints,         request.extras};
  std::vector<Detection> detections;
  decode_detections(output, options, detections);
  check_class_count(results.front(), options, std::ssize(labels));
  suppress(detections, {.max_overlap = request.max_overlap});
  map_back(detections, back, static_cast<int>(pixels.shape()[1]),
           static_cast<int>(pixels.shape()[0]));
  console.blank_line();
  console.print(tabulate_detections(detections, labels));
  if (request.drawing.empty()) return;

  draw_detections(pixels, detections, labels);
  std::vector<Keypoint> keypoints(request.keypoints);
  for (const Detection& detection : detections) {
    decode_keypoints(output, options, detection, keypoints);
    map_back(keypoints, back);
    draw_keypoints(pixels, keypoints);
  }
  write_picture(request.drawing, pixels);
  console.note(message("drew {} boxes into {}", detections.size(), request.drawing.string()));
}

}  // namespace falconet::tools
