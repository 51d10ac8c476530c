// Cases for what sound and geometry need: long filters, Fourier transforms, and sampling at points.
#include <limits>

#include "backends/kernel_cases.h"
#include "core/fail.h"
#include "ir/idioms.h"

namespace falconet::testing {
namespace {

// As for square tiles of four and six.
constexpr double winograd_tolerance = 5e-4;

void add_line_convolutions(Cases& cases, Index positions) {
  const auto add = [&](const std::string& name, const Design& design,
                       double tolerance = winograd_tolerance) {
    cases.push_back({message("{} in {} positions", name, positions), "winograd 1x", design,
                     tolerance, positions});
  };
  for (const WindowAxis axis : {WindowAxis{3, 1, 1, 1, 1}, WindowAxis{7, 1, 3, 9, 9},
                                WindowAxis{11, 1, 1, 12, 0}, WindowAxis{9, 2, 2, 3, 4}}) {
    add(message("{} taps", axis.taps), [=](Sketch& b) {
      // The fewer the taps in a phase, the longer a line must be to repay the transforms.
      const Index length = axis.taps / axis.stride < 7 ? 331 : 131;
      const Value y = b.convolve(b.image({1, 61, 1, length}), 64, {WindowAxis{}, axis});
      return b.channels_last(b.silu(b.add(y, b.image(y.shape))));
    });
  }
  add("a column of taps", [](Sketch& b) {
    return b.convolve(b.image({1, 64, 47, 2}), 61, {WindowAxis{7, 1, 1, 3, 3}, WindowAxis{}});
  });
  add("a square of taps",
      [](Sketch& b) { return b.convolve(b.image({1, 32, 6, 23}), 48, square(5, 1, 2)); });
  add("too few channels to repay a tile", [](Sketch& b) {
    return b.convolve(b.image({1, 8, 1, 331}), 8, {WindowAxis{}, WindowAxis{7}});
  });
  cases.back().kernel = "direct";
  add("a feed-forward layer", [](Sketch& b) {
    return b.convolve(b.image({1, 128, 1, 61}), 512, {WindowAxis{}, WindowAxis{3}});
  });
  cases.back().kernel = "direct";
  for (const float outlier : {std::numeric_limits<float>::quiet_NaN(), 1e7F}) {
    add(message("{} in a line", outlier), [=](Sketch& b) {
      const Value x = b.image({1, 64, 1, 101});
      b.input_elements.back().at(50 * 64 + 5) = outlier;
      return b.clamp(b.convolve(x, 67, {WindowAxis{}, WindowAxis{11, 1, 2, 10, 10}}), -50, 50);
    });
  }
  // Each window of zeros gives zero, however great the gain that follows.
  add(
      "silence",
      [](Sketch& b) {
        const Value x = b.concat(
            {b.random_input({1, 64, 1, 20}, 1, 2), b.random_input({1, 64, 1, 80}, 0, 0)}, 3);
        const Value y = b.conv(x, b.weights({64, 64, 1, 7}, 1, 2), std::nullopt,
                               {{WindowAxis{}, WindowAxis{7}}}, {1, 94});
        return b.clamp(b.multiply(y, 1e12), -2, 2);
      },
      0);
}

void add_transforms(Cases& cases) {
  for (const Index length : {1, 2, 20, 45, 64, 120, 14, 31}) {
    for (const Index parts : {1, 2}) {
      const char* kernel = length == 14 || length == 31 ? "bluestein" : "fft";
      cases.push_back({message("a transform of {} by {}", length, parts), kernel,
                       [=](Sketch& b) {
                         const Value x = b.cast(b.random_input({19, length, parts}), DType::f64);
                         return b.emit(Fourier{.inverse = length > 30}, {x},
                                       {DType::f64, {19, length, 2}});
                       },
                       1e-13});
      cases.push_back({message("frames of {} by {}", length, parts), kernel,
                       [=](Sketch& b) {
                         return b.emit(
                             Fourier{.hop = 3},
                             {b.random_input({2, length + 31, parts}), b.weights({length})},
                             {DType::f32, {2, 11, length / 2 + 1, 2}});
                       },
                       2e-7});
    }
  }
  for (const Index channels : {1, 3, 19}) {
    for (const WindowAxis window :
         {WindowAxis{3, 1, 1, 1}, WindowAxis{4, 2, 3, 2}, WindowAxis{40, 7, 1, -3}}) {
      cases.push_back({message("adding windows of {} in {} channels", window.taps, channels), "",
                       [=](Sketch& b) {
                         return overlap_add(b, b.random_input({3, 37, window.taps, channels}), 1,
                                            window, 37 * window.stride + 9);
                       }});
    }
  }
}

void add_points(Cases& cases) {
  using enum SampleBorder;
  for (const SampleFilter filter :
       {SampleFilter::nearest, SampleFilter::linear, SampleFilter::cubic}) {
    for (const SampleBorder border : {zeros, edge, reflect_at_edges, reflect_at_centres}) {
      for (const Shape& shape : {Shape{2, 3, 5, 7}, Shape{1, 37, 1, 7}, Shape{1, 2, 3, 4, 5}}) {
        cases.push_back({message("sampling {} by {} with {}", shape, static_cast<int>(filter),
                                 static_cast<int>(border)),
                         shape[1] > 3 ? "across channels" : "across points", [=](Sketch& b) {
                           ValueList inputs = {b.random_input(shape)};
                           for (int axis = 2; axis < shape.rank(); ++axis)
                             inputs.push_back(b.random_input({shape[0], 43}, -3,
                                                             static_cast<float>(shape[axis] + 3)));
                           if (border == zeros)
                             b.input_elements.back().at(1) = std::numeric_limits<float>::infinity();
                           return b.emit(Sample{filter, border}, inputs,
                                         {{DType::f32, {shape[0], shape[1], 43}}})[0];
                         }});
      }
    }
  }
  for (const RegionSampling sampling :
       {RegionSampling::average, RegionSampling::maximum, RegionSampling::pixels}) {
    cases.push_back(
        {message("regions by {}", static_cast<int>(sampling)), "across channels", [=](Sketch& b) {
           const Value samples = b.cast(b.random_input({7}, 0, 2), DType::i64);
           return b.emit(RegionPool{sampling},
                         {b.image({2, 19, 13, 17}), b.random_input({7, 4}, -2, 16), samples},
                         {DType::f32, {7, 19, 2, 3}});
         }});
  }
  cases.push_back({"the places of maxima", "windows",
                   [](Sketch& b) {
                     const Value x = b.random_input({2, 3, 9, 13}, 0, 4);
                     b.input_elements.back().at(20) = b.input_elements.back().at(21) =
                         std::numeric_limits<float>::quiet_NaN();
                     return b.emit(ArgPool{square(3, 2, 1)}, {b.map(Op::round, {x})},
                                   {DType::i64, {2, 3, 5, 7}});
                   },
                   0});
}

}  // namespace

Cases signal_cases() {
  Cases cases;
  for (const Index positions : {8, 12}) add_line_convolutions(cases, positions);
  add_transforms(cases);
  add_points(cases);
  return cases;
}

}  // namespace falconet::testing
