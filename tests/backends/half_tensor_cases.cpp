// Cases for the layers that read and write tensors of float16.
#include <limits>

#include "backends/kernel_cases.h"
#include "core/fail.h"

namespace falconet::testing {
namespace {

// Each of the three layers or more rounds to 11 bits, at every step of its sums.
constexpr double half_tolerance = 1.0 / 64;

// Two further convolutions, for whose sake a value of any width is stored in halves.
Value read_by_convolutions(Sketch& b, const Value& x) {
  return b.channels_last(b.convolve(b.relu(b.convolve(x, 8, square(1))), 8, square(1)));
}

// Smaller than the sums, so that an error in those shows.
Value residual_for(Sketch& b, const Value& y) {
  return b.map(Op::tanh, {b.image(y.shape)});
}

class HalfTensorCases {
 public:
  void add(const std::string& name, const std::string& kernel, const Design& layer) {
    cases.push_back({name, kernel, [=](Sketch& b) { return read_by_convolutions(b, layer(b)); },
                     half_tolerance, 0, Precision::fp16});
  }

  void add_layer(const std::string& kernel, const Shape& input, Index channels,
                 const Window& window, Index groups = 1) {
    add(message("{} to {} in {} groups by {} taps, stride {}, dilation {}", input, channels, groups,
                window[0].taps, window[0].stride, window[0].dilation),
        kernel, [=](Sketch& b) {
          const Value y = b.convolve(b.image(input), channels, window, groups);
          return b.relu(b.add(y, residual_for(b, y)));
        });
  }

  Cases cases;
};

void add_direct_cases(HalfTensorCases& all) {
  const std::string kernel = "of float16, to float16";
  for (const Index channels : {8, 9, 10, 11, 20, 29, 30, 39, 58, 83}) {
    for (Index pixels = 1; pixels <= 9; ++pixels) {
      all.add_layer(kernel, {1, 8 + pixels, 1, pixels}, channels, square(1));
    }
  }
  all.add_layer(kernel, {2, 300, 5, 7}, 35, square(1));
  all.add_layer(kernel, {1, 1100, 1, 13}, 40, square(1));
  all.add_layer(kernel, {1, 36, 11, 9}, 19, square(3, 2, 1));
  all.add_layer(kernel, {1, 20, 9, 8}, 22, square(3, 2, 2, 2), 2);
  all.add("a picture in planes", "direct", [](Sketch& b) {
    return b.relu(b.convolve(b.random_input({1, 3, 13, 18}), 24, square(3, 2, 1)));
  });
  all.add("a transposed convolution", "phases, to float16", [](Sketch& b) {
    return b.relu(b.convolve_transposed(b.image({1, 12, 5, 6}), 13, square(4, 2, 1)));
  });
  all.add("an epilogue that is not fused", kernel, [](Sketch& b) {
    const Value y = b.convolve(b.image({1, 12, 5, 6}), 21, square(1));
    return b.multiply(b.silu(y), b.image(y.shape));
  });
}

void add_activation_cases(HalfTensorCases& all) {
  for (const Op op : {Op::sigmoid, Op::silu, Op::hard_swish}) {
    for (const float spread : {0.1F, 1.0F, 100.0F}) {
      all.add(message("activation {} of sums within {}", static_cast<int>(op), 8 * spread),
              "to float16", [=](Sketch& b) {
                const Value y = b.conv(
                    b.map(Op::sign, {b.image({1, 8, 5, 6})}),
                    b.multiply(b.map(Op::floor, {b.weights({45, 8, 1, 1}, -64, 64)}), spread / 64),
                    b.weights({45}), {}, {5, 6});
                return b.concat({b.map(op, {y}), b.image({1, 3, 5, 6})}, 1);
              });
    }
  }
}

void add_depthwise_cases(HalfTensorCases& all) {
  for (const Index channels : {8, 13, 40}) {
    for (const Window& window : {square(3, 1, 1), square(3, 2, 1), square(3), square(5, 1, 2),
                                 square(5, 2, 2), square(7, 1, 3), square(3, 1, 2, 2)}) {
      for (const Index width : {3, 7, 18}) {
        all.add_layer("depthwise, to float16", {1, channels, 7, width}, channels, window, channels);
      }
    }
  }
}

void add_winograd_cases(HalfTensorCases& all) {
  const std::string kernel = "winograd 2x2 of float16";
  all.add_layer(kernel, {1, 32, 13, 15}, 43, square(3, 1, 1));
  all.add_layer(kernel, {2, 141, 10, 12}, 72, square(3));
  all.add_layer(kernel, {1, 40, 16, 16}, 32, square(3, 1, 2, 2));
  // The transform of four such pixels would overflow, and that of a NaN would spread.
  for (const float outlier : {30000.0F, std::numeric_limits<float>::quiet_NaN()}) {
    all.add(message("pixels of {}", outlier), kernel, [=](Sketch& b) {
      constexpr Index side = 14;
      std::vector<float> marks(side * side);
      for (const std::size_t place : {5 * side + 5, 5 * side + 6, 6 * side + 5, 6 * side + 6}) {
        marks[place] = outlier;
      }
      const Value x =
          b.add(b.image({1, 32, side, side}), b.reshape(b.input_of(marks), {1, 1, side, side}));
      const Value y = b.conv(x, b.weights({35, 32, 3, 3}, 0, 0.002F), b.weights({35}),
                             {square(3, 1, 1)}, {side, side});
      return b.map(Op::tanh, {y});
    });
  }
}

// Steps between convolutions. They pass the halves on, unless they meet float32.
void add_moving_cases(HalfTensorCases& all) {
  const auto halves = [](Sketch& b, Index channels) {
    return b.relu(b.convolve(b.image({1, 8, 9, 11}), channels, square(1)));
  };
  for (const Index channels : {8, 15, 45}) {
    for (const Window& window : {square(2, 2), square(3, 2, 1), square(5, 1, 2)}) {
      all.add(message("the maximum of {} channels by {} taps", channels, window[0].taps),
              "to float16 maximum gemm", [=](Sketch& b) {
                const Shape pooled = {1, channels, outputs_along(window[0], 9),
                                      outputs_along(window[1], 11)};
                return b.emit(Pool{PoolOp::maximum, window}, {halves(b, channels)},
                              {DType::f32, pooled});
              });
    }
  }
  all.add("the nearest neighbours", "to float16 nearest gemm", [=](Sketch& b) {
    return b.resample(b.add(halves(b, 13), b.image({1, 13, 9, 11})),
                      {{2, 1, {0, 4, 4, 8}, {}}, {3, 1, {10, 1, 1}, {}}});
  });
  all.add("a concatenation with float32", "to float16", [=](Sketch& b) {
    return b.concat({halves(b, 10), b.image({1, 3, 9, 11}), b.weights({1, 2, 9, 11})}, 1);
  });
  all.add("a value that an average reads too", "depthwise, to float16 strips average",
          [=](Sketch& b) {
            const Value x = b.convolve(halves(b, 12), 12, square(3, 1, 1), 12);
            const Value mean =
                b.emit(Pool{PoolOp::average, square(3, 1, 1)}, {x}, {DType::f32, x.shape});
            return b.concat({x, mean}, 1);
          });
}

}  // namespace

Cases half_tensor_cases() {
  HalfTensorCases all;
  add_direct_cases(all);
  add_activation_cases(all);
  add_depthwise_cases(all);
  add_winograd_cases(all);
  add_moving_cases(all);
  // No convolution reads the large results, so they stay float32.
  all.cases.push_back({"results beyond the range of float16", "to float16",
                       [](Sketch& b) {
                         const Value x = b.relu(b.convolve(b.image({1, 8, 3, 5}), 64, square(1)));
                         return b.conv(x, b.weights({16, 64, 1, 1}, 20000, 30000), b.weights({16}),
                                       {}, {3, 5});
                       },
                       half_tolerance, 0, Precision::fp16});
  all.cases.push_back({"large values that a softmax reads too", "to float16",
                       [](Sketch& b) {
                         const Value x = b.add(b.image({1, 8, 3, 5}), 3000);
                         const Value y = read_by_convolutions(b, x);
                         return b.add(b.multiply(b.map(Op::tanh, {y}), 1e-4),
                                      b.channels_last(b.softmax(x, 1)));
                       },
                       half_tolerance, 0, Precision::fp16});
  return std::move(all.cases);
}

}  // namespace falconet::testing
