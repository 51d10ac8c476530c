// Cases for the kernels that resize and warp pictures. tests/eager/ has many more, at random.
#include <cstring>

#include "backends/kernel_cases.h"
#include "core/fail.h"

namespace falconet::testing {
namespace {

constexpr int picture_width = 54;
constexpr int picture_height = 38;
constexpr int sampled_width = 37;
constexpr int sampled_height = 19;

Value sample_picture(Sketch& b, const Picture& picture) {
  const PictureGeometry geometry{.window = {0, 0, picture_width, picture_height},
                                 .target = {0, 0, sampled_width, sampled_height},
                                 .matrix = {1.25F, 0.25F, -3, -0.5F, 1.5F, 7, 0, 0, 1}};
  std::vector<std::int32_t> words(picture_geometry_words);
  std::memcpy(words.data(), &geometry, sizeof(geometry));
  const auto plane = [&](const Shape& shape) {
    return b.cast(b.random_input(shape, 0, 255), DType::u8);
  };
  std::vector inputs = {b.constant(words, {picture_geometry_words}),
                        plane({picture_height, picture_width, picture.yuv ? 1 : 3})};
  if (picture.yuv) {
    inputs.push_back(plane({picture_height / 2, picture_width / 2}));
    inputs.push_back(plane({picture_height / 2, picture_width / 2}));
  }
  return b.emit(picture, inputs, {{DType::f32, {3, sampled_height, sampled_width}}}).front();
}

}  // namespace

Cases picture_cases() {
  constexpr YuvDecoding bt601 = {16, 1.164F, 1.596F, -0.392F, -0.813F, 2.017F};
  Cases cases;
  for (const bool warps : {false, true}) {
    for (const bool is_yuv : {false, true}) {
      const Picture picture{.warps = warps,
                            .yuv = is_yuv ? std::optional(bt601) : std::nullopt,
                            .mix = {{{0, 0, 1, 5}, {0, 1, 0, 6}, {0.5F, 0.25F, 0.25F, 7}}},
                            .padding = {50, 60, 70}};
      const char* kernel = warps ? "warp" : "resize";
      // A resize decodes YUV in fixed point, to within a few 64ths of a level.
      cases.push_back({message("{} of {}", kernel, is_yuv ? "YUV" : "RGB"), kernel,
                       [=](Sketch& b) { return sample_picture(b, picture); },
                       is_yuv && !warps ? 5e-4 : 2e-5});
    }
  }
  return cases;
}

}  // namespace falconet::testing
