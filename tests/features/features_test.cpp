// What a build does with and without each feature. CMakeLists.txt links this once for each
// selection, and passes the program that has every feature, then the features that this one lacks.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "ops/operator.h"
#include "runtime/slot.h"
#include "support/onnx_writer.h"

namespace falconet::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;

struct Build {
  std::filesystem::path program;
  std::filesystem::path full_program;
  std::vector<std::string> left_out;
};

Build build;

bool has(std::string_view feature) {
  return std::ranges::count(build.left_out, feature) == 0;
}

// Runs `action`, which must be refused by the feature's name if the build lacks it.
void expect_needs(std::string_view feature, const std::function<void()>& action) {
  if (has(feature)) return action();
  const Error error = error_from(action);
  EXPECT_EQ(error.code(), ErrorCode::unsupported);
  EXPECT_THAT(error.what(), HasSubstr("leaves out the feature \"" + std::string(feature) + '"'));
  EXPECT_THAT(error.what(), HasSubstr("FALCONET_WITHOUT"));
}

TEST(Build, IsSmallerWithoutAFeature) {
  if (build.left_out.empty()) GTEST_SKIP() << "it has every feature";
  EXPECT_LT(file_size(build.program), file_size(build.full_program));
}

TEST(Build, HasEachOperatorOrKnowsItsFeature) {
  const std::vector<Operator> listed = {
#include "operators.inc"
  };
  std::ptrdiff_t present = 0;
  for (const auto& [name, lower, limits, domain] : listed) {
    const bool is_present = find_operator(domain, name) != nullptr;
    EXPECT_NE(is_present, find_left_out_operator(domain, name) != nullptr) << name;
    present += is_present ? 1 : 0;
  }
  const auto is_in_a_family = [](const Operator& entry) { return entry.lower != nullptr; };
  EXPECT_EQ(std::ranges::count_if(all_operators(), is_in_a_family), present)
      << "falconet_read_operators has missed a row of some family's table";
}

TEST(Build, NeedsItsReaderToOpenAModel) {
  expect_needs("onnx", [] { EXPECT_EQ(small_network().inputs().size(), 1); });
}

TEST(Build, NeedsTheOtherReaderForATfliteFile) {
  const std::string mark_alone("\0\0\0\0TFL3", 8);
  const Error error =
      error_from([&] { Model::from_bytes({std::as_bytes(std::span(mark_alone))}); });
  EXPECT_THAT(error.what(), HasSubstr(has("tflite") ? "TFLite file is truncated"
                                                    : "leaves out the feature \"tflite\""));
}

TEST(Build, NeedsEagerForOperationsOnTensors) {
  const Tensor x = tensor_of<float>({2}, {1, 2});
  expect_needs("eager", [&] { EXPECT_THAT(elements(copy(x)), ElementsAre(1, 2)); });
  expect_needs("eager", [&] { EXPECT_THAT(elements(add(x, x)), ElementsAre(2, 4)); });
  expect_needs("eager",
               [&] { EXPECT_THAT(elements<int>(convert(x, DType::i32)), ElementsAre(1, 2)); });
  expect_needs("eager", [&] {
    fill(x, 7);
    EXPECT_THAT(elements(x), ElementsAre(7, 7));
  });
}

TEST(Build, CopiesAndRoundsForSessionsInAnyCase) {
  // float16 has even numbers here, and ties go to the even significand.
  const Tensor turned = tensor_of<float>({2, 2}, {1, 2049, 2051, 1e6}).permute({1, 0});
  const auto as = [](DType dtype, const Tensor& tensor) {
    return copy_or_convert(tensor, Tensor::uninitialized(dtype, tensor.shape()));
  };
  EXPECT_THAT(elements(as(DType::f32, turned)), ElementsAre(1, 2051, 2049, 1e6));
  EXPECT_THAT(elements(as(DType::f32, as(DType::f16, turned))),
              ElementsAre(1, 2052, 2048, INFINITY));
}

TEST(Build, NeedsPicturesToConvertThem) {
  const Tensor pixels = tensor_of<std::uint8_t>({1, 2, 1}, {0, 255});
  const Tensor tensor = Tensor::zeros(DType::f32, {1, 1, 1, 2});
  expect_needs("pictures", [&] {
    to_tensor(ImageView::of(pixels, PixelFormat::grey), tensor);
    EXPECT_THAT(elements(tensor), Pointwise(FloatNear(1e-6F), {0.0F, 1.0F}));
  });
  expect_needs("pictures", [&] {
    const Tensor back = to_picture(tensor, {}, {.format = PixelFormat::grey});
    EXPECT_THAT(elements<std::uint8_t>(back), ElementsAre(0, 255));
  });
  expect_needs("pictures", [] { EXPECT_EQ(letterbox_shape(64, 32, 32, 8), (Shape{16, 32})); });
}

// The primitives and kernels of a run.
struct StepLog : RunObserver {
  void step_started(const StepInfo& step) override { text += step.primitive + step.kernel; }
  bool mention(std::string_view word) const { return text.find(word) != std::string::npos; }

  std::string text;
};

std::string cast(const std::string& input, const std::string& output, DType dtype) {
  const Index onnx_type = dtype == DType::f32 ? 1 : dtype == DType::u8 ? 2 : 3;
  return node("Cast", {input}, {output}, {integer_attribute("to", onnx_type)});
}

class Models : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!has("onnx")) GTEST_SKIP() << "it has no reader";
  }
};

TEST_F(Models, WithRecurrentLayersAreRefusedWhenOpened) {
  const GraphParts parts = {
      .inputs = {value_info("x", ElementType::f32, {2, 1, 1})},
      .initializers = {float_tensor("w", {1, 1, 1}, {1})},
      .nodes = {node("RNN", {"x", "w", "w"}, {"y"}, {integer_attribute("hidden_size", 1)})},
      .outputs = {"y"}};
  if (!has("recurrent")) return expect_needs("recurrent", [&] { model(parts); });
  const std::vector expected = {std::tanh(1.0F), std::tanh(std::tanh(1.0F))};
  for (const char* device : {"cpu", "reference"}) {
    Session session(model(parts), {.device = Device::open(device)});
    const Tensor y = session.run({{"x", tensor_of<float>({2, 1, 1}, {1, 0})}})[0];
    EXPECT_THAT(elements(y), Pointwise(FloatNear(1e-5F), expected));
  }
}

TEST_F(Models, WithAttentionAreRefusedWhenOpened) {
  expect_needs("attention", [] {
    const Model attention = model({.inputs = {value_info("x", ElementType::f32, {1, 1, 2, 4})},
                                   .nodes = {node("Attention", {"x", "x", "x"}, {"y"})},
                                   .outputs = {"y"}});
    EXPECT_EQ(attention.outputs().size(), 1);
  });
}

TEST_F(Models, WithIntegerMatMulsAreExactWithOrWithoutIntegerKernels) {
  constexpr Index depth = 1001;  // The sum is odd and above 2^24, so float32 cannot hold it.
  const Tensor x = Tensor::zeros(DType::f32, {1, depth});
  std::ranges::fill(x.map<float>(), 255.0F);
  Session session(
      model({.inputs = {value_info("x", ElementType::f32, x.shape())},
             .initializers = {integer_tensor("w", {depth, 1}, std::vector<Index>(depth, 127))},
             .nodes = {cast("x", "a", DType::u8), cast("w", "b", DType::i8),
                       node("MatMulInteger", {"a", "b"}, {"y"})},
             .outputs = {"y"}}));
  StepLog steps;
  EXPECT_THAT(elements<int>(session.run({{"x", x}}, {.observer = &steps})[0]),
              ElementsAre(depth * 255 * 127));
  EXPECT_EQ(steps.mention("IntegerMatMul"), has("integers"));
  EXPECT_TRUE(session.report().fallbacks.empty());
}

// A padded 3x3 convolution of small whole numbers, large enough for Winograd's method to pay.
class Convolutions : public Models {
 protected:
  static constexpr Index channels = 32;
  static constexpr Index side = 24;
  static constexpr Index pixels = side * side;

  static Index input_at(Index position) { return position * 7 % 11; }
  static Index weight_at(Index position) { return position * 5 % 7 - 3; }

  static std::vector<float> exact_sums() {
    std::vector<float> sums;
    for (Index output = 0; output < channels * pixels; ++output) {
      Index sum = 0;
      for (Index tap = 0; tap < channels * 9; ++tap) {
        const Index y = output % pixels / side + tap % 9 / 3 - 1;
        const Index x = output % side + tap % 3 - 1;
        if (std::min(y, x) < 0 || std::max(y, x) >= side) continue;
        sum += input_at(tap / 9 * pixels + y * side + x) *
               weight_at(output / pixels * channels * 9 + tap);
      }
      sums.push_back(static_cast<float>(sum));
    }
    return sums;
  }

  static std::string convolve(const std::string& op_type, const Messages& inputs,
                              const std::string& output) {
    return node(op_type, inputs, {output}, {integers_attribute("pads", {1, 1, 1, 1})});
  }

  // The nodes make "y" of the floats "x", the int64 weights "w", and the scalars "one" and "128".
  std::vector<float> run(const Messages& nodes) {
    std::vector<Index> weights(channels * channels * 9);
    for (Index i = 0; Index & weight : weights) weight = weight_at(i++);
    const Tensor x = Tensor::zeros(DType::f32, {1, channels, side, side});
    for (Index i = 0; float& value : x.map<float>()) value = static_cast<float>(input_at(i++));
    Session session(
        model({.inputs = {value_info("x", ElementType::f32, x.shape())},
               .initializers = {integer_tensor("w", {channels, channels, 3, 3}, weights),
                                float_tensor("one", {}, {1}), integer_tensor("128", {}, {128})},
               .nodes = nodes,
               .outputs = {"y"}}),
        {.threads = 1});
    return elements(session.run({{"x", x}}, {.observer = &steps})[0]);
  }

  StepLog steps;
};

TEST_F(Convolutions, OfFloatsAreRightWithOrWithoutWinograd) {
  const std::vector y =
      run({cast("w", "floats", DType::f32), convolve("Conv", {"x", "floats"}, "y")});
  EXPECT_THAT(y, Pointwise(FloatNear(1e-2F), exact_sums()));
  EXPECT_EQ(steps.mention("winograd"), has("winograd"));
}

TEST_F(Convolutions, BetweenQuantizeAndDequantizeAreRightWithOrWithoutIntegerKernels) {
  const std::vector y = run({cast("w", "bytes", DType::i8), cast("128", "zero", DType::u8),
                             node("DequantizeLinear", {"bytes", "one"}, {"weights"}),
                             node("QuantizeLinear", {"x", "one", "zero"}, {"a"}),
                             node("DequantizeLinear", {"a", "one", "zero"}, {"b"}),
                             convolve("Conv", {"b", "weights"}, "c"),
                             node("QuantizeLinear", {"c", "one", "zero"}, {"d"}),
                             node("DequantizeLinear", {"d", "one", "zero"}, {"y"})});
  std::vector expected = exact_sums();
  for (float& sum : expected) sum = std::clamp(sum, -128.0F, 127.0F);
  EXPECT_EQ(y, expected);
  EXPECT_EQ(steps.mention("IntegerConv"), has("integers"));
}

TEST_F(Convolutions, OfIntegersAreExactWithOrWithoutIntegerKernels) {
  const std::vector y =
      run({cast("w", "bytes", DType::i8), cast("x", "a", DType::u8),
           convolve("ConvInteger", {"a", "bytes"}, "sums"), cast("sums", "y", DType::f32)});
  EXPECT_EQ(y, exact_sums());
  EXPECT_EQ(steps.mention("IntegerConv"), has("integers"));
}

}  // namespace
}  // namespace falconet::testing

int main(int count, char** arguments) {
  ::testing::InitGoogleMock(&count, arguments);
  if (count < 2) return 2;
  falconet::testing::build = {arguments[0], arguments[1], {arguments + 2, arguments + count}};
  return RUN_ALL_TESTS();
}
