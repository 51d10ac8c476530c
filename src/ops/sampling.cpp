// Operators that read an image at positions which are data.
#include <optional>

#include "ops/arguments.h"
#include "ops/convolution.h"
#include "ops/families.h"
#include "ops/idioms.h"

namespace falconet {
namespace {

enum class GridFilter : std::uint8_t { nearest, linear, cubic };
enum class GridBorder : std::uint8_t { zeros, edge, reflection };

struct Sampler {
  GridFilter filter = GridFilter::linear;
  GridBorder border = GridBorder::zeros;
  bool align_corners = false;
};

// For each point, a pixel to read (as a whole float) and its weight. A pixel of minus infinity is
// the zero outside the image, since a weight of zero would not silence an infinite border.
struct Tap {
  Value pixel;
  Value weight;
};

// Keys' cubic with a = -0.75, within one pixel of the point and then within two.
constexpr double cubic_a = -0.75;

Value near_cubic(Builder& b, const Value& distance) {
  const Value slope = b.subtract(b.multiply(distance, cubic_a + 2), cubic_a + 3);
  return b.add(b.multiply(slope, square(b, distance)), 1);
}

Value far_cubic(Builder& b, const Value& distance) {
  const Value inner = b.add(b.multiply(b.subtract(distance, 5), distance), 8);
  return b.multiply(b.subtract(b.multiply(inner, distance), 4), cubic_a);
}

std::vector<Tap> filter_taps(Builder& b, const Value& position, GridFilter filter) {
  if (filter == GridFilter::nearest) {
    return {{b.map(Op::round, {position}), b.full(position.dtype, position.shape, 1)}};
  }
  const Value low = b.map(Op::floor, {position});
  const Value past = b.subtract(position, low);
  const Value ahead = b.subtract(1, past);
  if (filter == GridFilter::linear) return {{low, ahead}, {b.add(low, 1), past}};
  return {{b.subtract(low, 1), far_cubic(b, b.add(past, 1))},
          {low, near_cubic(b, past)},
          {b.add(low, 1), near_cubic(b, ahead)},
          {b.add(low, 2), far_cubic(b, b.add(ahead, 1))}};
}

// The mirrors stand on the outer pixels' centres if corners are aligned, else on their far edges.
Value reflect(Builder& b, const Value& position, Index extent, bool align_corners) {
  const double first = align_corners ? 0 : -0.5;
  const double span = static_cast<double>(extent - 1) - 2 * first;
  if (span == 0) return position;
  const Value phase = b.map(Op::modulo, {b.subtract(position, first), 2 * span});
  return b.subtract(first + span, b.map(Op::absolute, {b.subtract(phase, span)}));
}

// The taps along one axis.
std::vector<Tap> axis_taps(Builder& b, Value position, Index extent, const Sampler& sampler) {
  const auto mirror = [&](const Value& x) {
    return sampler.border == GridBorder::reflection ? reflect(b, x, extent, sampler.align_corners)
                                                    : x;
  };
  // A cubic's taps meet the border one by one; the other filters' points do so as a whole.
  const bool by_tap = sampler.filter == GridFilter::cubic;
  if (!by_tap && sampler.border != GridBorder::zeros) {
    position = b.clamp(mirror(position), 0, extent - 1);
  }
  std::vector taps = filter_taps(b, position, sampler.filter);
  for (auto& [pixel, weight] : taps) {
    const Value inside = b.clamp(by_tap ? mirror(pixel) : pixel, 0, extent - 1);
    if (sampler.border == GridBorder::zeros) {
      const Value is_inside = b.map(Op::equal, {pixel, inside});
      weight = b.select(is_inside, weight, 0);
      pixel = b.select(is_inside, inside, -infinity);
    } else {
      pixel = inside;
    }
  }
  return taps;
}

// Samples x [N,C,...] at points given as one [N,P] coordinate in pixels for each spatial axis.
// The result is [N,P,C], so that each tap copies a pixel's channels together.
Value sample(Builder& b, const Value& x, std::span<const Value> coordinates,
             const Sampler& sampler) {
  constexpr int max_axes = 3;
  require(x.rank() - 2 <= max_axes && element_count(spatial_size(x)) > 0,
          "cannot sample {}: it must have up to {} spatial axes, none of them empty", x.shape,
          max_axes);
  const Value& first = coordinates.front();
  const Value image = join_axes(b, move_axis(b, b.cast(x, first.dtype), 1, -1), 0, x.rank() - 1);
  const Value pixels = pad(b, image, 0, 0, 1, 0);  // As an index, -1 reads this zero.
  const DType exact = pixels.shape[0] <= (Index{1} << 24) ? first.dtype : DType::f64;

  std::vector<Tap> corners = {
      {b.cast(positions(b, first.shape, 0), exact), b.full(first.dtype, {}, 1)}};
  for (Index axis = 2; const Value& position : coordinates) {
    const Index extent = x.shape[axis++];
    std::vector<Tap> next;
    for (const Tap& tap : axis_taps(b, position, extent, sampler)) {
      for (const Tap& corner : corners) {
        next.push_back({b.add(b.multiply(corner.pixel, extent), b.cast(tap.pixel, exact)),
                        b.multiply(corner.weight, tap.weight)});
      }
    }
    corners = std::move(next);
  }

  std::optional<Value> sum;
  for (const Tap& corner : corners) {
    const Value places = b.cast(b.clamp(corner.pixel, -1, infinity), DType::i64);
    const Value term = b.multiply(b.gather(pixels, places, 0), unsqueeze(b, corner.weight, -1));
    sum = sum ? b.add(*sum, term) : term;
  }
  return *sum;
}

// The grid runs from -1 to 1 across the image, and lists the last axis first.
void grid_sample(Builder& b, const Node& node) {
  const Value& x = node.input(0);
  const Value grid = b.widen(node.input(1));
  const Shape size = spatial_size(x);
  require(!size.empty() && grid.rank() == x.rank() && grid.shape[0] == x.shape[0] &&
              grid.shape.back() == size.rank(),
          "a grid of shape {} does not fit the input {}", grid.shape, x.shape);
  const Sampler sampler{choice<GridFilter>(node, "mode",
                                           {{"linear", GridFilter::linear},
                                            {"bilinear", GridFilter::linear},
                                            {"nearest", GridFilter::nearest},
                                            {"cubic", GridFilter::cubic},
                                            {"bicubic", GridFilter::cubic}}),
                        choice<GridBorder>(node, "padding_mode",
                                           {{"zeros", GridBorder::zeros},
                                            {"border", GridBorder::edge},
                                            {"reflection", GridBorder::reflection}}),
                        node.flag("align_corners")};

  const Value points = join_axes(b, grid, 1, grid.rank() - 1);
  std::vector<Value> coordinates;
  for (int axis = 0; axis < size.rank(); ++axis) {
    const auto extent = static_cast<double>(size[axis]);
    const Value from_corner = b.add(pick(b, points, 2, size.rank() - 1 - axis), 1);
    coordinates.push_back(sampler.align_corners
                              ? b.multiply(from_corner, (extent - 1) / 2)
                              : b.subtract(b.multiply(from_corner, extent / 2), 0.5));
  }
  const Value y =
      split_axis(b, sample(b, x, coordinates, sampler), 1, sublist(grid.shape, 1, grid.rank() - 1));
  node.set_output(0, b.cast(move_axis(b, y, -1, 1), x.dtype));
}

// Applies each sample's affine map to a regular grid from -1 to 1.
void affine_grid(Builder& b, const Node& node) {
  const Value theta = b.widen(node.input(0));
  const Shape shape(b.need_integers(node.input(1)));
  require(shape.rank() > 2, "the size {} has no spatial axes", shape);
  const Shape size = sublist(shape, 2, shape.rank());
  require_shape(theta, {shape[0], size.rank(), size.rank() + 1}, "theta");

  std::vector<Value> homogeneous;
  for (int axis = size.rank() - 1; axis >= 0; --axis) {
    const auto extent = static_cast<double>(size[axis]);
    const bool aligned = node.flag("align_corners");
    const double step = 2 / (aligned ? std::max(extent - 1, 1.0) : extent);
    const Value steps = b.multiply(b.cast(positions(b, size, axis), theta.dtype), step);
    homogeneous.push_back(b.broadcast(b.add(steps, aligned ? -1 : step / 2 - 1), size));
  }
  homogeneous.push_back(b.full(theta.dtype, size, 1));
  const Value points = join_axes(b, stack(b, homogeneous, -1), 0, size.rank());
  const Value grid = split_axis(b, b.matmul(points, transpose(b, theta)), 1, size);
  node.set_output(0, b.cast(grid, node.input(0).dtype));
}

// Where along one axis each tap of each window lies, as [taps,windows].
Value tap_positions(Builder& b, const SlidingWindow& window, int axis) {
  const WindowAxis& along = window.axes[static_cast<std::size_t>(axis)];
  const auto strided_positions = [&](const Shape& shape, Index step) {
    return flatten(b, b.broadcast(b.multiply(positions(b, shape, axis), step), shape));
  };
  const Value starts =
      b.subtract(strided_positions(window.output_size, along.stride), along.pad_before);
  return b.add(unsqueeze(b, strided_positions(window.kernel(), along.dilation), 1), starts);
}

// A convolution whose taps are moved by offsets: samples them all, then multiplies matrices.
void deform_conv(Builder& b, const Node& node) {
  const Value x = b.widen(node.input(0));
  const Value weights = b.widen(node.input(1));
  const auto [window, groups, transposed] = read_convolution(node, x, weights);
  const Index offset_groups = checked_setting(node.integer("offset_group", 1), 1, "offset_group");
  const Index batch = x.shape[0];
  const Index axes = x.rank() - 2;
  const Index taps = element_count(window.kernel());
  const Index windows = element_count(window.output_size);
  const Value planes =
      join_axes(b, split_axis(b, x, 1, {offset_groups, x.shape[1] / offset_groups}), 0, 2);
  const Value offsets = b.reshape(b.widen(node.input(2)), {planes.shape[0], taps, axes, windows});

  std::vector<Value> coordinates;
  for (int axis = 0; axis < axes; ++axis) {
    const Value regular = b.cast(tap_positions(b, window, axis), x.dtype);
    coordinates.push_back(join_axes(b, b.add(pick(b, offsets, 2, axis), regular), 1, 3));
  }
  Value samples = sample(b, planes, coordinates, {});
  if (node.has_input(4)) {
    samples = b.multiply(samples, b.reshape(b.widen(node.input(4)), with(samples.shape, 2, 1)));
  }
  const Value filters = join_axes(b, split_axis(b, weights, 0, {groups, weights.shape[0] / groups}),
                                  2, weights.rank() + 1);
  const Value columns =
      b.reshape(transpose(b, samples), {batch, groups, filters.shape[2], windows});
  Value y =
      b.reshape(b.matmul(filters, columns), joined({batch, weights.shape[0]}, window.output_size));
  if (node.has_input(3)) y = b.add(y, along_axis(b, b.widen(node.input(3)), 1, y.rank()));
  node.set_output(0, b.cast(y, node.input(0).dtype));
}

// `origins` and `sizes` are [R,2], across and then down.
Value pool_regions(Builder& b, const Value& x, const Value& origins, const Value& sizes,
                   const Value& samples, const RegionPool& attributes, const Shape& bins) {
  require_rank(x, 4, "the input");
  require(element_count(spatial_size(x)) > 0, "the input {} has no pixels", x.shape);
  require_shape(samples, {origins.shape[0]}, "the batch indices");
  require(bins.rank() == 2, "the pooled size {} is not a height and a width", bins);
  const Value wide = b.widen(x);
  const TensorType type{wide.dtype, joined({samples.count(), x.shape[1]}, bins)};
  return b.cast(b.emit(attributes, {wide, b.concat({origins, sizes}, 1), samples}, type), x.dtype);
}

void roi_align(Builder& b, const Node& node) {
  const Value& regions = node.input(1);
  require_shape(regions, {node.input(2).count(), 4}, "the regions");
  const bool half_pixel =
      node.opset() >= 16 && choice<bool>(node, "coordinate_transformation_mode",
                                         {{"half_pixel", true}, {"output_half_pixel", false}});
  const Value corners =
      b.subtract(b.multiply(b.widen(regions), node.real("spatial_scale", 1)), half_pixel ? 0.5 : 0);
  const Value origins = piece(b, corners, 1, 2, 0);
  const Value sizes = b.clamp(b.subtract(piece(b, corners, 1, 2, 1), origins),
                              half_pixel ? -infinity : 1, infinity);
  const RegionPool attributes{
      choice<RegionSampling>(node, "mode",
                             {{"avg", RegionSampling::average}, {"max", RegionSampling::maximum}}),
      std::max<Index>(node.integer("sampling_ratio", 0), 0)};
  const Shape bins = {node.integer("output_height", 1), node.integer("output_width", 1)};
  node.set_output(0,
                  pool_regions(b, node.input(0), origins, sizes, node.input(2), attributes, bins));
}

// Each region is a sample's number and two corners, which round to pixels that it includes.
void max_roi_pool(Builder& b, const Node& node) {
  const Value regions = b.widen(node.input(1));
  require(regions.rank() == 2 && regions.shape[1] == 5, "the regions must have shape [R,5], not {}",
          regions.shape);
  const Value scaled = b.multiply(b.slice(regions, 1, 1, 4), node.real("spatial_scale", 1));
  const Value away_from_zero = b.add(scaled, b.multiply(b.map(Op::sign, {scaled}), 0.5));
  const Value corners = b.cast(away_from_zero, DType::i64);
  const Value origins = piece(b, corners, 1, 2, 0);
  const Value sizes =
      b.clamp(b.add(b.subtract(piece(b, corners, 1, 2, 1), origins), 1), 1, infinity);
  node.set_output(0, pool_regions(b, node.input(0), origins, sizes, pick(b, regions, 1, 0),
                                  {RegionSampling::pixels}, Shape(node.integers("pooled_shape"))));
}

}  // namespace

std::span<const Operator> sampling_operators() {
  static constexpr Operator table[] = {
      {"AffineGrid", affine_grid},
      {"DeformConv", deform_conv, "Up to three spatial axes."},
      {"GridSample", grid_sample, "Up to three spatial axes."},
      {"MaxRoiPool", max_roi_pool},
      {"RoiAlign", roi_align},
      microsoft("GridSample", grid_sample),
  };
  return table;
}

}  // namespace falconet
