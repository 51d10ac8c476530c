#include "falconet/detection.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/element.h"
#include "core/fail.h"
#include "core/geometry.h"

namespace falconet {
namespace {

constexpr Index box_values = 4;
constexpr Index keypoint_values = 3;
// How far rounding to 8 bits may take a score past 0 or 1.
constexpr float score_slack = 1.0F / 32;

// A model's output of floats without its batch axis, mapped for reading.
class FloatOutput {
 public:
  FloatOutput(const Tensor& tensor, int rank, std::string_view role)
      : tensor_(checked(tensor, rank, role)), mapping_(tensor_.map<const float>()) {}

  const Shape& shape() const { return tensor_.shape(); }
  const Strides& strides() const { return mapping_.strides(); }
  const float* data() const { return mapping_.data(); }
  float at(const AxisList& index) const { return data()[dot(index, strides())]; }

 private:
  static Tensor checked(const Tensor& tensor, int rank, std::string_view role) {
    if (!tensor) fail(ErrorCode::invalid_argument, "the {} is a null tensor", role);
    const Shape& shape = tensor.shape();
    const bool has_batch = shape.rank() == rank + 1 && shape[0] == 1;
    if (tensor.dtype() != DType::f32 || (shape.rank() != rank && !has_batch)) {
      fail(ErrorCode::invalid_argument,
           "the {} is {} {}, but must be float32 with {} axes after any batch of one", role,
           tensor.dtype(), shape, rank);
    }
    return has_batch ? tensor.select(0, 0) : tensor;
  }

  Tensor tensor_;
  Mapping<const float> mapping_;
};

// A detector's output as candidates by values, whichever way round it lies.
class Candidates {
 public:
  Candidates(const Tensor& tensor, const DetectorOptions& options)
      : output_(tensor, 2, "detector's output"),
        head_(options.head),
        axis_(options.head == DetectorHead::yolov8 ? 1 : 0),
        classes_{
            box_values + (options.head == DetectorHead::yolov8 ? 0 : 1),
            output_.shape()[1 - axis_] - keypoint_values * options.keypoints - options.extras} {
    if (options.keypoints < 0 || options.extras < 0 || classes_.size() < 1) {
      fail(ErrorCode::invalid_argument,
           "an output of shape {} has no room for a class beside {} keypoints and {} extras",
           tensor.shape(), options.keypoints, options.extras);
    }
  }

  const FloatOutput& output() const { return output_; }
  Index count() const { return output_.shape()[axis_]; }
  Range classes() const { return classes_; }
  float at(Index candidate, Index value) const {
    return output_
        .data()[candidate * output_.strides()[axis_] + value * output_.strides()[1 - axis_]];
  }

  /// NaN passes, and is never detected.
  void check_score(float score) const {
    if (score < -score_slack || score > 1 + score_slack) {
      refuse(
          message("it has a score of {:.4g}, which is not from 0 to 1. Check the head, and the "
                  "numbers of keypoints and extras",
                  score));
    }
  }

  [[noreturn]] void refuse(std::string_view reason) const {
    constexpr std::array names{"yolox", "yolov5", "yolov8"};
    fail(ErrorCode::invalid_argument, "an output of shape {} does not fit the head {}: {}",
         output_.shape(), names.at(static_cast<std::size_t>(head_)), reason);
  }

 private:
  FloatOutput output_;
  DetectorHead head_;
  int axis_;  // Of the candidates.
  Range classes_;
};

// Whether these are the finished boxes of a model that suppresses for itself, which exporters lay
// out as rows of two corners, a score and a class number: the best first, and zeros after the last.
bool lists_finished_boxes(const FloatOutput& output, const DetectorOptions& options) {
  constexpr Index score = 4, label = 5, least_columns = 6;
  const Index rows = output.shape()[0];
  const Index columns = output.shape()[1];
  if (rows == 0 || columns < least_columns) return false;
  float previous_score = 1;
  for (Index row = 0; row < rows; ++row) {
    const auto at = [&](Index column) { return output.at({row, column}); };
    if (!(at(score) >= 0 && at(score) <= previous_score)) return false;
    if (at(label) < 0 || at(label) != std::floor(at(label))) return false;
    for (Index column = 0; at(score) == 0 && column < columns; ++column) {
      if (at(column) != 0) return false;
    }
    previous_score = at(score);
  }
  // With nothing found there are only zeros, and the shape is all that tells.
  const auto best = [&](Index column) { return output.at({0, column}); };
  if (best(score) == 0) {
    return columns == least_columns + keypoint_values * options.keypoints + options.extras;
  }
  // The other heads have rows too, which start with a centre and a size.
  return options.head == DetectorHead::yolov8 || (best(0) < best(2) && best(1) < best(3));
}

// A head's candidates cover the whole input. Their centres are therefore many pixels from its
// corner on average, but only a cell or so if they are relative to a grid or to the input's size.
void check_box_units(const Candidates& candidates, DetectorHead head) {
  constexpr float least_mean_pixels = 4;
  constexpr float least_count = 16;  // Fewer are no grid, and may lie anywhere.
  float sum = 0;
  float count = 0;
  for (Index i = 0; i < candidates.count(); ++i) {
    const float distance = std::max(std::abs(candidates.at(i, 0)), std::abs(candidates.at(i, 1)));
    if (!std::isnormal(distance)) continue;
    sum += distance;
    ++count;
  }
  const bool is_yolox = head == DetectorHead::yolox;
  if (count < least_count || (sum / count >= least_mean_pixels) != is_yolox) return;
  candidates.refuse(is_yolox ? "its boxes are in pixels already, which is the head yolov5"
                             : "its boxes are not in pixels. If they are relative to a grid, the "
                               "head is yolox");
}

// YOLOX has a candidate for each cell of each grid, the finest first.
class Grids {
 public:
  Grids(const DetectorOptions& options, Index candidates)
      : width_(options.input_width), height_(options.input_height) {
    Index left = candidates;
    for (Index stride = finest; left > 0 && stride <= coarsest; stride *= 2) left -= cells(stride);
    if (left != 0 || width_ <= 0 || height_ <= 0) {
      fail(ErrorCode::invalid_argument,
           "{} candidates do not fill YOLOX's grids for an input of {}x{}", candidates, width_,
           height_);
    }
  }

  // Takes a centre and a size to pixels.
  void place(Index candidate, std::array<float, box_values>& box) const {
    Index stride = finest;
    for (; candidate >= cells(stride); stride *= 2) candidate -= cells(stride);
    const Index columns = divide_up(width_, stride);
    const std::array<Index, 2> cell{candidate % columns, candidate / columns};
    for (std::size_t axis = 0; axis < cell.size(); ++axis) {
      box.at(axis) =
          (box.at(axis) + static_cast<float>(cell.at(axis))) * static_cast<float>(stride);
      box.at(axis + 2) = std::exp(box.at(axis + 2)) * static_cast<float>(stride);
    }
  }

 private:
  static constexpr Index finest = 8;
  static constexpr Index coarsest = 64;

  Index cells(Index stride) const { return divide_up(width_, stride) * divide_up(height_, stride); }

  Index width_;
  Index height_;
};

// Candidates are taken this many at a time and class by class, which follows memory in YOLOv8.
constexpr Index candidates_at_once = 256;

void find_without_objectness(const Candidates& candidates, float min_score,
                             std::vector<Detection>& found) {
  const Range classes = candidates.classes();
  for (Index first = 0; first < candidates.count(); first += candidates_at_once) {
    const Index count = std::min(candidates_at_once, candidates.count() - first);
    std::array<float, candidates_at_once> best{};
    std::array<float, candidates_at_once> worst{};
    for (Index value = classes.begin; value < classes.end; ++value) {
      for (Index i = 0; i < count; ++i) {
        const float score = candidates.at(first + i, value);
        best[i] = std::max(best[i], score);
        worst[i] = std::min(worst[i], score);
      }
    }
    for (Index i = 0; i < count; ++i) {
      candidates.check_score(best[i]);
      candidates.check_score(worst[i]);
      if (best[i] > min_score) {
        found.push_back({.box = {}, .score = 1, .candidate = static_cast<std::int32_t>(first + i)});
      }
    }
  }
}

void find_by_objectness(const Candidates& candidates, float min_score,
                        std::vector<Detection>& found) {
  for (Index i = 0; i < candidates.count(); ++i) {
    const float objectness = candidates.at(i, box_values);
    candidates.check_score(objectness);
    if (objectness > min_score) {
      found.push_back({.box = {}, .score = objectness, .candidate = static_cast<std::int32_t>(i)});
    }
  }
}

// Multiplies the score by that of the best class.
void classify(const Candidates& candidates, Detection& detection) {
  const Range classes = candidates.classes();
  float best = -std::numeric_limits<float>::infinity();
  for (Index value = classes.begin; value < classes.end; ++value) {
    const float score = candidates.at(detection.candidate, value);
    candidates.check_score(score);
    if (score > best) {
      best = score;
      detection.label = static_cast<std::int32_t>(value - classes.begin);
    }
  }
  detection.score *= best;
}

float area(const Box& box) {
  return std::max(box.right - box.left, 0.0F) * std::max(box.bottom - box.top, 0.0F);
}

float intersection_over_union(const Box& a, const Box& b) {
  const float shared = area({std::max(a.left, b.left), std::max(a.top, b.top),
                             std::min(a.right, b.right), std::min(a.bottom, b.bottom)});
  return shared / (area(a) + area(b) - shared);
}

void check_keypoint_room(std::span<Keypoint> keypoints, Index count) {
  if (std::ssize(keypoints) != count) {
    fail(ErrorCode::invalid_argument, "there are {} keypoints, but room for {}", count,
         keypoints.size());
  }
}

// Whether a map's cells are square over an input of this size, give or take one cell.
bool covers(Index rows, Index columns, Index input_width, Index input_height) {
  return std::abs(rows * input_width - columns * input_height) <=
         std::max(input_width, input_height);
}

// The row and the column of a heat map's highest value, and the map's number.
AxisList find_peak(const FloatOutput& maps, Index number) {
  AxisList peak{0, 0, number};
  float highest = -std::numeric_limits<float>::infinity();
  for (Index y = 0; y < maps.shape()[0]; ++y) {
    const float* row = maps.data() + dot({y, 0, number}, maps.strides());
    for (Index x = 0; x < maps.shape()[1]; ++x) {
      if (row[x * maps.strides()[1]] > highest) {
        highest = row[x * maps.strides()[1]];
        peak = {y, x, number};
      }
    }
  }
  return peak;
}

}  // namespace

void decode_detections(const Tensor& output, const DetectorOptions& options,
                       std::vector<Detection>& detections) {
  const Candidates candidates(output, options);
  if (lists_finished_boxes(candidates.output(), options)) {
    candidates.refuse(
        "it lists finished boxes, each as two corners, a score and a class. Read those as they "
        "are, or export the model without non-maximum suppression (nms=False)");
  }
  std::optional<Grids> grids;
  if (options.head == DetectorHead::yolox) grids.emplace(options, candidates.count());
  detections.clear();
  const auto find =
      options.head == DetectorHead::yolov8 ? find_without_objectness : find_by_objectness;
  find(candidates, options.min_score, detections);
  check_box_units(candidates, options.head);
  for (Detection& detection : detections) {
    classify(candidates, detection);
    std::array<float, box_values> box{};
    for (Index i = 0; i < box_values; ++i) box.at(i) = candidates.at(detection.candidate, i);
    if (grids) grids->place(detection.candidate, box);
    const auto [x, y, width, height] = box;
    detection.box = {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
  }
  std::erase_if(detections, [&](const Detection& detection) {
    const auto [left, top, right, bottom] = detection.box;
    return !std::isgreater(detection.score, options.min_score) ||
           !std::isfinite(left + top + right + bottom);
  });
}

void suppress(std::vector<Detection>& detections, const SuppressOptions& options) {
  std::erase_if(detections, [](const Detection& detection) { return std::isnan(detection.score); });
  std::ranges::sort(detections, [](const Detection& a, const Detection& b) {
    return a.score != b.score ? a.score > b.score : a.candidate < b.candidate;
  });
  std::size_t kept = 0;
  for (const Detection& next : detections) {
    if (std::cmp_greater_equal(kept, options.max_count)) break;
    const auto suppresses_it = [&](const Detection& better) {
      return (options.across_classes || better.label == next.label) &&
             intersection_over_union(better.box, next.box) > options.max_overlap;
    };
    if (std::ranges::none_of(std::span(detections).first(kept), suppresses_it)) {
      detections[kept++] = next;
    }
  }
  detections.resize(kept);
}

void decode_keypoints(const Tensor& output, const DetectorOptions& options,
                      const Detection& detection, std::span<Keypoint> keypoints) {
  const Candidates candidates(output, options);
  check_keypoint_room(keypoints, options.keypoints);
  if (detection.candidate < 0 || detection.candidate >= candidates.count()) {
    fail(ErrorCode::invalid_argument, "an output of shape {} has no candidate {}", output.shape(),
         detection.candidate);
  }
  Index value = candidates.classes().end;
  const auto next = [&] { return candidates.at(detection.candidate, value++); };
  for (Keypoint& keypoint : keypoints) keypoint = {next(), next(), next()};
}

void decode_heatmaps(const Tensor& heatmaps, const Tensor& offsets, int input_width,
                     int input_height, std::span<Keypoint> keypoints) {
  const FloatOutput maps(heatmaps, 3, "tensor of heat maps");
  const Shape& shape = maps.shape();
  if (!covers(shape[0], shape[1], input_width, input_height) &&
      covers(shape[1], shape[2], input_width, input_height)) {
    fail(ErrorCode::invalid_argument,
         "heat maps of shape {} have their keypoints first, for an input of {}x{}; permute them to "
         "[height,width,keypoints]",
         shape, input_width, input_height);
  }
  check_keypoint_room(keypoints, shape[2]);
  if (element_count(shape) == 0) {
    fail(ErrorCode::invalid_argument, "the heat maps {} are empty", shape);
  }
  std::optional<FloatOutput> shifts;
  if (offsets) shifts.emplace(offsets, 3, "tensor of offsets");
  if (shifts && shifts->shape() != with(shape, 2, 2 * shape[2])) {
    fail(ErrorCode::invalid_argument, "offsets of shape {} do not go with heat maps of shape {}",
         shifts->shape(), shape);
  }
  for (Index number = 0; number < shape[2]; ++number) {
    const AxisList peak = find_peak(maps, number);
    const auto along = [&](int axis, int input_size) {
      const auto cell = static_cast<float>(peak[axis]);
      const auto cells = static_cast<float>(shape[axis]);
      const auto size = static_cast<float>(input_size);
      if (shifts) {
        const float shift = shifts->at(with(peak, 2, axis * shape[2] + number));
        return cell * (size - 1) / std::max(cells - 1, 1.0F) + shift + 0.5F;
      }
      const bool is_inner = peak[axis] > 0 && peak[axis] + 1 < shape[axis];
      const float slope = is_inner ? maps.at(with(peak, axis, peak[axis] + 1)) -
                                         maps.at(with(peak, axis, peak[axis] - 1))
                                   : 0;
      return (cell + 0.5F + (slope == 0 ? 0 : std::copysign(0.25F, slope))) * size / cells;
    };
    const float height = maps.at(peak);
    keypoints[number] = {along(1, input_width), along(0, input_height),
                         shifts ? 1 / (1 + std::exp(-height)) : height};
  }
}

void map_back(std::span<Detection> detections, const Transform& back, int width, int height) {
  for (Detection& detection : detections) {
    const auto [left, top, right, bottom] = detection.box;
    const std::array corners{back({left, top}), back({right, top}), back({left, bottom}),
                             back({right, bottom})};
    const auto [first, last] = std::ranges::minmax(corners, {}, &Point::x);
    const auto [upper, lower] = std::ranges::minmax(corners, {}, &Point::y);
    const auto within = [](double value, int size) {
      return static_cast<float>(std::max(std::min<double>(value, size), 0.0));
    };
    detection.box = {within(first.x, width), within(upper.y, height), within(last.x, width),
                     within(lower.y, height)};
  }
}

void map_back(std::span<Keypoint> keypoints, const Transform& back) {
  for (Keypoint& keypoint : keypoints) {
    const Point point = back({keypoint.x, keypoint.y});
    keypoint = {static_cast<float>(point.x), static_cast<float>(point.y), keypoint.score};
  }
}

}  // namespace falconet
