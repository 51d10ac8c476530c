// From a detector's output to boxes and keypoints in the picture's own pixels.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "falconet/export.h"
#include "falconet/image.h"
#include "falconet/tensor.h"

namespace falconet {

/// An upright rectangle, in the coordinates of `Point`.
struct Box {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;
};

/// An object that a detector found.
struct Detection {
  Box box;
  float score = 0;
  std::int32_t label = 0;      ///< The number of its best class.
  std::int32_t candidate = 0;  ///< Its place in the output, where its keypoints are.
};

/// A joint of a figure, or another landmark.
struct Keypoint {
  float x = 0;
  float y = 0;
  float score = 0;
};

/// How an output describes N candidates with C classes. Each starts with a box's centre and size.
enum class DetectorHead : std::uint8_t {
  yolox,   ///< [N,5+C]: a box relative to its cell of a grid, objectness, and classes.
  yolov5,  ///< The same with boxes in pixels. Also YOLOv7, and YOLOX exported with its decoding.
  yolov8,  ///< [4+C,N]: a box in pixels, and classes. Also YOLOv9 and YOLO11.
};

struct DetectorOptions {
  DetectorHead head = DetectorHead::yolov8;
  /// Of the model's input. Only YOLOX needs them, for its grids.
  int input_width = 0;
  int input_height = 0;
  float min_score = 0.25F;  ///< A detection scores more than this.
  /// How many triples of x, y and score follow the classes, as in YOLOv8-pose.
  int keypoints = 0;
  int extras = 0;  ///< How many other values come last, such as a segmenter's 32 coefficients.
};

/// Replaces `detections` with the candidates that score high enough, in the input's coordinates.
/// The output holds float32, and has a batch axis of one or none. Reusing the vector spares
/// allocating.
///
/// It is an error if the output does not fit the head: if it lists finished boxes, has scores
/// outside 0 to 1, or has its boxes in other units.
FALCONET_API void decode_detections(const Tensor& output, const DetectorOptions& options,
                                    std::vector<Detection>& detections);

struct SuppressOptions {
  float max_overlap = 0.45F;    ///< Intersection over union.
  bool across_classes = false;  ///< Whether a box also suppresses those of other classes.
  int max_count = 300;          ///< How many of the best are kept.
};

/// Sorts by falling score, and drops each detection that overlaps a better one too much.
FALCONET_API void suppress(std::vector<Detection>& detections, const SuppressOptions& options = {});

/// Reads the `options.keypoints` keypoints of one detection.
FALCONET_API void decode_keypoints(const Tensor& output, const DetectorOptions& options,
                                   const Detection& detection, std::span<Keypoint> keypoints);

/// One figure's K keypoints, at the peaks of heat maps [H,W,K] that cover an input of the given
/// size. Both tensors hold float32, and have a batch axis of one or none.
///
/// With `offsets` [H,W,2K] this is PoseNet: its corner cells lie on the input's corner pixels, the
/// offsets give all y and then all x, and the maps hold logits. Without, a keypoint is a quarter
/// of a cell from its cell's centre toward the higher neighbour, and scores as the map does.
FALCONET_API void decode_heatmaps(const Tensor& heatmaps, const Tensor& offsets, int input_width,
                                  int input_height, std::span<Keypoint> keypoints);

/// Applies what `to_tensor` gave. Each box becomes the upright one around its corners, within a
/// picture of this size.
FALCONET_API void map_back(std::span<Detection> detections, const Transform& back, int width,
                           int height);
FALCONET_API void map_back(std::span<Keypoint> keypoints, const Transform& back);

}  // namespace falconet
