#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "core/tensor_access.h"
#include "falconet/error.h"
#include "falconet/image.h"
#include "support/allocations.h"

namespace falconet {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using ::testing::ThrowsMessage;

using Pixels = std::vector<std::uint8_t>;

constexpr std::array<float, 3> ones{1, 1, 1};

ImageView grey(const Pixels& pixels, int width) {
  return ImageView::packed(pixels.data(), PixelFormat::grey, width,
                           static_cast<int>(pixels.size()) / width);
}

// The tensor's elements, left in pixel values unless the options say otherwise.
std::vector<float> converted(const ImageView& image, const Shape& shape,
                             ToTensorOptions options = {}, DType dtype = DType::f32) {
  if (options.layout == TensorLayout::automatic) options.layout = TensorLayout::nchw;
  options.deviation = options.deviation.value_or(ones);
  const Tensor tensor = Tensor::zeros(dtype, shape);
  to_tensor(image, tensor, options);
  return TensorAccess::view(tensor).to_vector<float>();
}

TEST(ToTensor, ShrinksOnPixelCentres) {
  EXPECT_THAT(converted(grey({0, 10, 20, 30}, 4), {1, 1, 1, 2}), ElementsAre(5, 25));
}

TEST(ToTensor, RepeatsTheEdgeWhenEnlarging) {
  EXPECT_THAT(converted(grey({0, 40}, 1), {1, 1, 4, 1}), ElementsAre(0, 10, 30, 40));
}

TEST(ToTensor, ReadsEveryFormatAlike) {
  const auto read = [](PixelFormat format, const Pixels& pixels) {
    return converted(ImageView::packed(pixels.data(), format, 2, 1), {1, 3, 1, 2});
  };
  const auto planes = ElementsAre(1, 4, 2, 5, 3, 6);
  EXPECT_THAT(read(PixelFormat::rgb, {1, 2, 3, 4, 5, 6}), planes);
  EXPECT_THAT(read(PixelFormat::bgr, {3, 2, 1, 6, 5, 4}), planes);
  EXPECT_THAT(read(PixelFormat::rgba, {1, 2, 3, 9, 4, 5, 6, 9}), planes);
  EXPECT_THAT(read(PixelFormat::bgra, {3, 2, 1, 9, 6, 5, 4, 9}), planes);
  EXPECT_THAT(read(PixelFormat::grey, {7, 8}), ElementsAre(7, 8, 7, 8, 7, 8));
}

TEST(ToTensor, FollowsWideAndNegativeRowStrides) {
  const Pixels pixels{1, 2, 99, 3, 4, 99};
  EXPECT_THAT(converted(ImageView::packed(pixels.data(), PixelFormat::grey, 2, 2, 3), {1, 2, 2}),
              ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(converted(ImageView::packed(&pixels[3], PixelFormat::grey, 2, 2, -3), {1, 2, 2}),
              ElementsAre(3, 4, 1, 2));
}

TEST(ToTensor, NormalizesInTheTensorsChannelOrder) {
  const Pixels pixels{10, 20, 30, 40, 50, 60};
  const ToTensorOptions options{.layout = TensorLayout::nhwc,
                                .order = ChannelOrder::bgr,
                                .mean = {30, 0, 2},
                                .deviation = {{3, 10, 2}}};
  EXPECT_THAT(
      converted(ImageView::packed(pixels.data(), PixelFormat::rgb, 2, 1), {1, 1, 2, 3}, options),
      Pointwise(FloatNear(1e-6F), {0, 2, 4, 10, 5, 19}));
}

TEST(ToTensor, GivesLumaForOneChannel) {
  const Pixels pixels{100, 0, 0, 0, 100, 0, 0, 0, 100};
  EXPECT_THAT(converted(ImageView::packed(pixels.data(), PixelFormat::rgb, 3, 1), {1, 1, 3}),
              Pointwise(FloatNear(1e-4F), {29.9F, 58.7F, 11.4F}));
}

TEST(ToTensor, ScalesFloatsToOneAndLeavesBytesByDefault) {
  for (const DType dtype : {DType::f32, DType::f16, DType::u8}) {
    const Tensor tensor = Tensor::zeros(dtype, {1, 1, 1, 2});
    to_tensor(grey({0, 255}, 2), tensor);
    EXPECT_THAT(TensorAccess::view(tensor).to_vector<float>(),
                ElementsAre(0, dtype == DType::u8 ? 255 : 1));
  }
}

TEST(ToTensor, SaturatesBytes) {
  const ToTensorOptions options{.mean = {10}, .deviation = {{0.3F}}};
  EXPECT_THAT(converted(grey({0, 12, 200}, 3), {1, 1, 3}, options, DType::u8),
              ElementsAre(0, 7, 255));
}

TEST(ToTensor, PlacesTheImageByFit) {
  const Pixels pair{1, 2};
  EXPECT_THAT(converted(grey(pair, 2), {1, 3, 2}, {.fit = Fit::letterbox}),
              ElementsAre(114, 114, 1, 2, 114, 114));
  EXPECT_THAT(converted(grey(pair, 1), {1, 2, 2}, {.fit = Fit::letterbox_top_left, .padding = {9}}),
              ElementsAre(1, 9, 2, 9));
  EXPECT_THAT(converted(grey({1, 2, 3, 4}, 4), {1, 1, 2}, {.fit = Fit::crop}), ElementsAre(2, 3));
}

TEST(ToTensor, JoinsItsStripsWithoutASeam) {
  Pixels row(300);
  std::vector<float> expected(1000, 114);
  for (int x = 0; x < 300; ++x) expected[350 + x] = row[x] = x % 251;
  EXPECT_EQ(converted(grey(row, 300), {1, 1, 1000}, {.fit = Fit::letterbox}), expected);
}

TEST(ToTensor, MapsCornersBackToTheImage) {
  const Pixels pixels(200 * 100);
  const Tensor tensor = Tensor::zeros(DType::f32, {1, 3, 50, 50});
  const auto back = [&](Fit fit, Point point) {
    const Point mapped = to_tensor(grey(pixels, 200), tensor, {.fit = fit})(point);
    return std::vector{mapped.x, mapped.y};
  };
  EXPECT_THAT(back(Fit::stretch, {50, 50}), ElementsAre(200, 100));
  EXPECT_THAT(back(Fit::letterbox, {0, 12}), ElementsAre(0, 0));
  EXPECT_THAT(back(Fit::letterbox, {50, 37}), ElementsAre(200, 100));
  EXPECT_THAT(back(Fit::letterbox_top_left, {50, 25}), ElementsAre(200, 100));
  EXPECT_THAT(back(Fit::crop, {0, 0}), ElementsAre(50, 0));
  EXPECT_THAT(back(Fit::crop, {50, 50}), ElementsAre(150, 100));
}

TEST(ToTensor, AllocatesNothing) {
  const Pixels pixels(64 * 48);
  const Tensor tensor = Tensor::zeros(DType::f32, {1, 3, 300, 300});
  to_tensor(grey(pixels, 64), tensor, {.fit = Fit::letterbox});
  const std::int64_t before = testing::allocation_count();
  to_tensor(grey(pixels, 64), tensor, {.crop = Region{3, 5, 20, 30}, .fit = Fit::letterbox});
  EXPECT_EQ(testing::allocation_count(), before);
}

TEST(ToTensor, NamesWhatItRefuses) {
  const Pixels pixels(4);
  const auto into = [&](DType dtype, const Shape& shape, const ToTensorOptions& options = {}) {
    return [=] { to_tensor(grey(pixels, 2), Tensor::zeros(dtype, shape), options); };
  };
  EXPECT_THAT(into(DType::f32, {1, 3, 8, 3}), ThrowsMessage<Error>(HasSubstr("NCHW or NHWC")));
  EXPECT_THAT(into(DType::f32, {2, 3, 8, 8}), ThrowsMessage<Error>(HasSubstr("[2,3,8,8]")));
  EXPECT_THAT(into(DType::i64, {1, 3, 8, 8}), ThrowsMessage<Error>(HasSubstr("int64")));
  EXPECT_THAT(into(DType::f32, {1, 3, 8, 8}, {.deviation = {{1, 0, 1}}}),
              ThrowsMessage<Error>(HasSubstr("deviation 0")));
  EXPECT_THAT([&] { ImageView::packed(pixels.data(), PixelFormat::rgb, 2, 1, 2); },
              ThrowsMessage<Error>(HasSubstr("in bytes")));
}

}  // namespace
}  // namespace falconet
