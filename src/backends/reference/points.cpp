// The primitives that read an image at positions which are data.
#include <algorithm>
#include <array>
#include <cmath>

#include "backends/reference/compute.h"
#include "backends/reference/loops.h"
#include "backends/reference/region_bins.h"

namespace falconet::reference {
namespace {

// A pixel of -1 is the zero outside the image.
struct PointTap {
  Index pixel;
  double weight;
};

double keys_cubic(double distance) {
  constexpr double a = cubic_coefficient;
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return (((distance - 5) * distance + 8) * distance - 4) * a;
}

// Where a position comes to lie, for the borders that repeat the image. NaN stays NaN.
double bring_inside(double position, Index extent, SampleBorder border) {
  const auto last = static_cast<double>(extent - 1);
  const double first = border == SampleBorder::reflect_at_edges ? -0.5 : 0;
  const double span = last - 2 * first;
  if (border != SampleBorder::edge && span > 0) {
    position = first + std::abs(std::remainder(position - first, 2 * span));
  }
  return smaller(larger(position, 0.0), last);
}

PointTap point_tap(const Sample& sample, double position, Index extent, Index number) {
  const bool has_zeros = sample.border == SampleBorder::zeros;
  const bool is_cubic = sample.filter == SampleFilter::cubic;
  if (!has_zeros && !is_cubic) position = bring_inside(position, extent, sample.border);
  double pixel = std::nearbyint(position);
  double weight = 1;
  if (sample.filter != SampleFilter::nearest) {
    pixel = std::floor(position) + static_cast<double>(number - (is_cubic ? 1 : 0));
    const double distance = std::abs(position - pixel);
    weight = is_cubic ? keys_cubic(distance) : 1 - distance;
  }
  if (!has_zeros) {
    return {cast_element<Index>(
                bring_inside(pixel, extent, is_cubic ? sample.border : SampleBorder::edge)),
            weight};
  }
  const bool is_inside = pixel >= 0 && pixel < static_cast<double>(extent);
  return is_inside ? PointTap{static_cast<Index>(pixel), weight} : PointTap{-1, 0};
}

double pool_bin(const HostView& input, Index plane, const BinSide& down, const BinSide& across,
                bool averages, const Deadline& deadline) {
  if (down.taps() == 0 || across.taps() == 0) return 0;
  double result = averages ? 0 : -std::numeric_limits<double>::infinity();
  for_each_index({down.taps(), across.taps()}, deadline, [&](const AxisList& tap) {
    const auto [y, row_weight] = down.tap(tap[0]);
    const auto [x, column_weight] = across.tap(tap[1]);
    const double value = row_weight * column_weight *
                         input.load<double>(plane + y * input.strides[2] + x * input.strides[3]);
    result = averages ? result + value : std::max(result, value);
  });
  return averages ? result / (down.samples() * across.samples()) : result;
}

constexpr Index most_bin_samples = 1 << 20;

}  // namespace

BinSide::BinSide(const RegionPool& pool, const HostView& regions, const Shape& image,
                 const Shape& output, int axis, Index region, Index bin)
    : is_bilinear_(pool.sampling != RegionSampling::pixels),
      extent_(image[axis]),
      bin_(static_cast<double>(bin)) {
  const auto field = [&](Index number) {
    return regions.load<double>(region * regions.strides[0] + number * regions.strides[1]);
  };
  start_ = field(3 - axis);
  length_ = field(5 - axis) / static_cast<double>(output[axis]);
  if (is_bilinear_) {
    const Index wanted = pool.grid > 0 ? pool.grid : cast_element<Index>(std::ceil(length_));
    count_ = std::clamp<Index>(wanted, 0, most_bin_samples + 1);
    return;
  }
  const float size = static_cast<float>(field(5 - axis)) / static_cast<float>(output[axis]);
  const auto pixel = [&](double position) {
    return std::clamp<Index>(cast_element<Index>(start_ + position), 0, extent_);
  };
  const Index first = pixel(std::floor(static_cast<float>(bin) * size));
  count_ = std::max<Index>(pixel(std::ceil(static_cast<float>(bin + 1) * size)) - first, 0);
  start_ = static_cast<double>(first);
}

void BinSide::check() const {
  require(!is_bilinear_ || count_ <= most_bin_samples, "a bin of {} pixels takes too many samples",
          length_);
}

// A sample more than a pixel outside the image is zero.
BinSide::Tap BinSide::tap(Index number) const {
  if (!is_bilinear_) return {static_cast<Index>(start_) + number, 1};
  const auto extent = static_cast<double>(extent_);
  const Index sample = number / 2;
  const double position =
      start_ + length_ * (bin_ + (static_cast<double>(sample) + 0.5) / samples());
  if (!(position >= -1 && position <= extent)) return {0, 0};
  const double inside = std::clamp(position, 0.0, extent - 1);
  const auto low = static_cast<Index>(inside);
  const double fraction = inside - static_cast<double>(low);
  return number % 2 == 0 ? Tap{low, 1 - fraction} : Tap{std::min(low + 1, extent_ - 1), fraction};
}

void run(const Sample& sample, const Operands& operands) {
  const HostView& input = operands.inputs[0];
  const HostView& output = operands.outputs[0];
  const std::span coordinates = operands.inputs.subspan(1);
  const Shape taps = Shape::filled(input.shape.rank() - 2, sample.taps());
  for_each_index(output.shape, operands.deadline, [&](const AxisList& index) {
    double sum = 0;
    for_each_index(taps, operands.deadline, [&](const AxisList& tap) {
      Index offset = dot({index[0], index[1]}, input.strides);
      double product = 1;
      for (int axis = 0; const HostView& positions : coordinates) {
        const auto position = positions.load<double>(dot({index[0], index[2]}, positions.strides));
        const auto [pixel, weight] = point_tap(sample, position, input.shape[axis + 2], tap[axis]);
        if (pixel < 0) return;
        offset += pixel * input.strides[2 + axis++];
        product *= weight;
      }
      sum += product * input.load<double>(offset);
    });
    output.store(dot(index, output.strides), sum);
  });
}

void run(const RegionPool& pool, const Operands& operands) {
  const HostView& input = operands.inputs[0];
  const HostView& samples = operands.inputs[2];
  const HostView& output = operands.outputs[0];
  for_each_index(output.shape, operands.deadline, [&](const AxisList& index) {
    const Index region = index[0];
    const Index sample =
        checked_index(samples.load<Index>(region * samples.strides[0]), input.shape[0]);
    const auto side_along = [&](int axis) {
      const BinSide side(pool, operands.inputs[1], input.shape, output.shape, axis, region,
                         index[axis]);
      side.check();
      return side;
    };
    output.store(
        dot(index, output.strides),
        pool_bin(input, dot({sample, index[1]}, input.strides), side_along(2), side_along(3),
                 pool.sampling == RegionSampling::average, operands.deadline));
  });
}

}  // namespace falconet::reference
