// Cases with outliers, NaN or infinities in a few inputs, which must reach only their own windows.
#include <limits>

#include "backends/kernel_cases.h"
#include "core/fail.h"

namespace falconet::testing {
namespace {

constexpr float infinite = std::numeric_limits<float>::infinity();
constexpr float undefined = std::numeric_limits<float>::quiet_NaN();

// A random image with `outlier` in a corner, at an edge and within, each in one channel.
Value image_with_outliers(Sketch& b, const Shape& shape, float outlier) {
  const Value image = b.image(shape);
  std::vector<float>& elements = b.input_elements.back();
  const auto spot = [&](Index y, Index x, Index channel) {
    elements.at(static_cast<std::size_t>((y * shape[3] + x) * shape[1] + channel)) = outlier;
  };
  spot(0, 0, 0);
  spot(shape[2] - 1, shape[3] / 3, shape[1] - 1);
  spot(shape[2] / 3, shape[3] * 2 / 3, shape[1] / 2);
  return image;
}

void add_winograd_outliers(Cases& cases, Index size) {
  const auto add = [&](const std::string& name, const Design& design, double tolerance) {
    cases.push_back({name, message("winograd {}", size), design, tolerance, size});
  };
  const double usual = size == 2 ? 2e-5 : 5e-4;
  for (const float outlier : {undefined, infinite, -infinite}) {
    add(
        message("{} in tiles of {}", outlier, size),
        [=](Sketch& b) {
          const Value y =
              b.convolve(image_with_outliers(b, {1, 67, 23, 29}, outlier), 83, square(3, 1, 1));
          return b.silu(b.relu(b.add(y, b.image(y.shape))));
        },
        usual);
  }
  add(
      message("NaN in dilated groups, in tiles of {}", size),
      [](Sketch& b) {
        return b.convolve(image_with_outliers(b, {2, 128, 23, 24}, undefined), 96,
                          square(3, 1, 2, 2), 2);
      },
      usual);
  // The clamp leaves only the sign of the results under an outlier.
  for (const float outlier : {1e7F, -1e30F}) {
    add(
        message("{} in tiles of {}", outlier, size),
        [=](Sketch& b) {
          const Value x = image_with_outliers(b, {1, 48, 19, 25}, outlier);
          return b.clamp(b.convolve(x, 33, square(3, 1, 2)), -50, 50);
        },
        usual);
  }
  // Each window of zeros gives zero, however great the gain that follows.
  add(
      message("flat zeros in tiles of {}", size),
      [](Sketch& b) {
        const Value zeros = b.random_input({1, 48, 20, 15}, 0, 0);
        const Value x = b.concat({b.random_input({1, 48, 20, 3}, 1, 2), zeros}, 3);
        const Value y =
            b.conv(x, b.weights({48, 48, 3, 3}, 1, 2), std::nullopt, {square(3, 1, 1)}, {20, 18});
        return b.clamp(b.multiply(y, 1e12), -2, 2);
      },
      0);
}

void add_other_windows(Cases& cases, float outlier) {
  const auto add = [&](const char* name, const Shape& shape, auto layer) {
    cases.push_back({message("{} under {}", outlier, name), "",
                     [=](Sketch& b) { return layer(b, image_with_outliers(b, shape, outlier)); }});
  };
  add("few outputs of a picture", {1, 3, 13, 15},
      [](Sketch& b, const Value& x) { return b.convolve(x, 7, square(3, 2, 1)); });
  for (const Index size : {1, 2, 3, 4, 8, 16}) {
    add("groups", {1, 48, 9, 11},
        [=](Sketch& b, const Value& x) { return b.convolve(x, 48, square(3, 1, 1), 48 / size); });
  }
  for (const Window& window : {square(2, 2), square(3, 2, 1), square(2, 3)}) {
    add("phases", {1, 9, 7, 9},
        [=](Sketch& b, const Value& x) { return b.convolve_transposed(x, 3, window); });
  }
  for (const Index taps : {2, 3, 5}) {
    add("a maximum", {1, 19, 9, 11}, [=](Sketch& b, const Value& x) {
      return b.pool(x, {PoolOp::maximum, square(taps)}, {10 - taps, 12 - taps});
    });
  }
  add("taps without weight", {1, 19, 3, 3}, [](Sketch& b, const Value& x) {
    const Value y = b.resample(x, {{3, 2, {0, 1, 1, 2, 1, 2}, {0, 1, 1, 0, 0.5, 0.5}}});
    return b.map(Op::equal, {b.slice(y, 3, 0, 1), b.slice(x, 3, 1, 1)});
  });
}

}  // namespace

Cases outlier_cases() {
  Cases cases;
  for (const Index size : {2, 4, 6}) add_winograd_outliers(cases, size);
  for (const float outlier : {undefined, infinite}) add_other_windows(cases, outlier);
  return cases;
}

}  // namespace falconet::testing
