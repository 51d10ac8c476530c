#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/fail.h"
#include "falconet/image.h"

namespace falconet {
namespace {

// Takes (1, 0, 0), (0, 1, 0) and (0, 0, 1) to three points, each times its weight.
Transform from_basis(const Point* points, const std::array<double, 3>& weights = {1, 1, 1}) {
  Transform transform;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    transform.matrix.at(i) = points[i].x * weights.at(i);
    transform.matrix.at(3 + i) = points[i].y * weights.at(i);
    transform.matrix.at(6 + i) = weights.at(i);
  }
  return transform;
}

std::array<double, 3> homogeneous(const Transform& transform, Point point) {
  const auto row = [&](std::size_t first) {
    const double* weights = &transform.matrix.at(first);
    return weights[0] * point.x + weights[1] * point.y + weights[2];
  };
  return {row(0), row(3), row(6)};
}

// The same, and (1, 1, 1) to the fourth.
Transform from_frame(const std::array<Point, 4>& points) {
  return from_basis(points.data(), homogeneous(from_basis(points.data()).inverse(), points[3]));
}

}  // namespace

Transform Transform::affine(const std::array<Point, 3>& from, const std::array<Point, 3>& to) {
  return from_basis(from.data()).inverse().then(from_basis(to.data()));
}

Transform Transform::perspective(const std::array<Point, 4>& from, const std::array<Point, 4>& to) {
  return from_frame(from).inverse().then(from_frame(to));
}

Transform Transform::rotation(double degrees, Point centre) {
  const double cosine = std::cos(degrees * std::numbers::pi / 180);
  const double sine = std::sin(degrees * std::numbers::pi / 180);
  return {{cosine, -sine, centre.x - cosine * centre.x + sine * centre.y,  //
           sine, cosine, centre.y - sine * centre.x - cosine * centre.y,   //
           0, 0, 1}};
}

Point Transform::operator()(Point point) const {
  const auto [x, y, depth] = homogeneous(*this, point);
  return {x / depth, y / depth};
}

Transform Transform::then(const Transform& next) const {
  Transform product{{}};
  for (std::size_t i = 0; i < matrix.size(); ++i) {
    for (std::size_t k = 0; k < 3; ++k) {
      product.matrix.at(i) += next.matrix.at(i / 3 * 3 + k) * matrix.at(3 * k + i % 3);
    }
  }
  return product;
}

Transform Transform::inverse() const {
  const auto at = [&](std::size_t row, std::size_t column) {
    return matrix.at(row % 3 * 3 + column % 3);
  };
  Transform result;
  for (std::size_t row = 0; row < 3; ++row) {
    for (std::size_t column = 0; column < 3; ++column) {
      result.matrix.at(3 * column + row) = at(row + 1, column + 1) * at(row + 2, column + 2) -
                                           at(row + 1, column + 2) * at(row + 2, column + 1);
    }
  }
  const double determinant =
      matrix[0] * result.matrix[0] + matrix[1] * result.matrix[3] + matrix[2] * result.matrix[6];
  for (double& entry : result.matrix) entry /= determinant;
  if (!std::ranges::all_of(result.matrix, [](double entry) { return std::isfinite(entry); })) {
    fail(ErrorCode::invalid_argument,
         "the transform has no inverse: it is not finite, or it flattens the plane to a line");
  }
  return result;
}

}  // namespace falconet
