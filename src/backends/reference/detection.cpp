// The primitives that work on boxes.
#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "backends/reference/compute.h"
#include "backends/reference/loops.h"

namespace falconet::reference {
namespace {

// The four numbers that lie along the last axis from `first`.
template <typename T>
std::array<T, 4> load_four(const HostView& view, Index first) {
  const Index stride = view.strides.back();
  return {view.load<T>(first), view.load<T>(first + stride), view.load<T>(first + 2 * stride),
          view.load<T>(first + 3 * stride)};
}

struct Box {
  float top, left, bottom, right;

  static Box between(const std::array<float, 4>& corners) {
    const auto [y0, x0, y1, x1] = corners;
    return {std::min(y0, y1), std::min(x0, x1), std::max(y0, y1), std::max(x0, x1)};
  }
  float area() const { return (bottom - top) * (right - left); }
};

float intersection_over_union(const Box& a, const Box& b) {
  const Box common{std::max(a.top, b.top), std::max(a.left, b.left), std::min(a.bottom, b.bottom),
                   std::min(a.right, b.right)};
  if (common.bottom <= common.top || common.right <= common.left) return 0;
  return common.area() / (a.area() + b.area() - common.area());
}

// The boxes whose scores along the last axis from `first` exceed `least`, best first.
std::vector<std::pair<float, Index>> rank_boxes(const HostView& scores, Index first, float least) {
  std::vector<std::pair<float, Index>> ranking;
  check_memory_limit(scores.shape[2] * Index{sizeof(ranking[0])});
  for (Index box = 0; box < scores.shape[2]; ++box) {
    const auto score = scores.load<float>(first + box * scores.strides[2]);
    if (score > least) ranking.emplace_back(-score, box);
  }
  std::ranges::sort(ranking);
  return ranking;
}

struct Tap {
  Index offset;
  double weight;
};

// The pixels that one bin reads along one axis.
struct Bin {
  std::vector<Tap> taps;
  double samples = 0;
};

// One axis of a region, and of the image under it.
struct Side {
  double start;
  double length;
  Index bins;
  Index extent;
  Index stride;
};

Bin whole_pixels(const Side& side, Index number) {
  const auto edge = [&](Index bin) {
    return static_cast<float>(bin) *
           (static_cast<float>(side.length) / static_cast<float>(side.bins));
  };
  const auto pixel = [&](double position) {
    return std::clamp<Index>(cast_element<Index>(side.start + position), 0, side.extent);
  };
  Bin bin;
  for (Index i = pixel(std::floor(edge(number))); i < pixel(std::ceil(edge(number + 1))); ++i) {
    bin.taps.push_back({i * side.stride, 1});
  }
  return bin;
}

// A sample more than a pixel outside the image is zero.
Bin bilinear_samples(const Side& side, Index number, Index grid) {
  constexpr double max_samples = 1 << 20;
  const double size = side.length / static_cast<double>(side.bins);
  Bin bin{{}, grid > 0 ? static_cast<double>(grid) : std::ceil(size)};
  if (bin.samples > max_samples) {
    fail(ErrorCode::invalid_argument, "a region of {} pixels takes too many samples", side.length);
  }
  const auto extent = static_cast<double>(side.extent);
  for (int sample = 0; sample < bin.samples; ++sample) {
    const double position =
        side.start + size * (static_cast<double>(number) + (sample + 0.5) / bin.samples);
    if (!(position >= -1 && position <= extent)) {
      bin.taps.push_back({0, 0});
      continue;
    }
    const double inside = std::clamp(position, 0.0, extent - 1);
    const auto low = static_cast<Index>(inside);
    const double fraction = inside - static_cast<double>(low);
    bin.taps.push_back({low * side.stride, 1 - fraction});
    bin.taps.push_back({std::min(low + 1, side.extent - 1) * side.stride, fraction});
  }
  return bin;
}

double pool_bin(const HostView& input, Index plane, const Bin& down, const Bin& across,
                bool averages, const Deadline& deadline) {
  constexpr std::size_t taps_per_check = 1024;
  if (down.taps.empty() || across.taps.empty()) return 0;
  double result = averages ? 0 : -std::numeric_limits<double>::infinity();
  for (const Tap& row : down.taps) {
    if (down.taps.size() * across.taps.size() > taps_per_check) deadline.check();
    for (const Tap& column : across.taps) {
      const double value =
          row.weight * column.weight * input.load<double>(plane + row.offset + column.offset);
      result = averages ? result + value : std::max(result, value);
    }
  }
  return averages ? result / (down.samples * across.samples) : result;
}

}  // namespace

void run(const NonMaxSuppression& suppression, const Operands& operands) {
  constexpr std::size_t boxes_per_check = 64;
  const HostView& corners = operands.inputs[0];
  const HostView& scores = operands.inputs[1];
  const auto most_overlap = operands.inputs[2].load<float>(0);
  const auto least_score = operands.inputs[3].load<float>(0);
  const HostView& survivors = operands.outputs[0];
  Index count = 0;
  std::vector<Box> kept;
  for_each_index(without(scores.shape, 2), operands.deadline, [&](const AxisList& group) {
    kept.clear();
    for (const auto& [score, number] :
         rank_boxes(scores, dot(group, scores.strides), least_score)) {
      const Box box =
          Box::between(load_four<float>(corners, dot({group[0], number}, corners.strides)));
      const auto hides = [&](const Box& better) {
        return intersection_over_union(box, better) > most_overlap;
      };
      if (kept.size() > boxes_per_check) operands.deadline.check();
      if (std::ranges::any_of(kept, hides)) continue;
      for (Index column = 0; const Index entry : {group[0], group[1], number}) {
        survivors.store(dot({count, column++}, survivors.strides), entry);
      }
      ++count;
      kept.push_back(box);
      if (std::ssize(kept) == suppression.limit) break;
    }
  });
  operands.outputs[1].store(0, count);
}

void run(const RegionPool& pool, const Operands& operands) {
  const HostView& input = operands.inputs[0];
  const HostView& regions = operands.inputs[1];
  const HostView& samples = operands.inputs[2];
  const HostView& output = operands.outputs[0];
  for_each_index(without(output.shape, 1), operands.deadline, [&](const AxisList& place) {
    const Index region = place[0];
    const Index sample =
        checked_index(samples.load<Index>(region * samples.strides[0]), input.shape[0]);
    const auto [left, top, width, height] = load_four<double>(regions, region * regions.strides[0]);
    const auto bin_along = [&](int axis, double start, double length) {
      const Side side{start, length, output.shape[axis], input.shape[axis], input.strides[axis]};
      return pool.sampling == RegionSampling::pixels
                 ? whole_pixels(side, place[axis - 1])
                 : bilinear_samples(side, place[axis - 1], pool.grid);
    };
    operands.deadline.check();
    const Bin down = bin_along(2, top, height);
    const Bin across = bin_along(3, left, width);
    const Index first = dot(place, without(output.strides, 1));
    for (Index channel = 0; channel < output.shape[1]; ++channel) {
      const Index plane = sample * input.strides[0] + channel * input.strides[1];
      output.store(first + channel * output.strides[1],
                   pool_bin(input, plane, down, across, pool.sampling == RegionSampling::average,
                            operands.deadline));
    }
  });
}

}  // namespace falconet::reference
