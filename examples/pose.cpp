// Finds one person's 17 keypoints, and draws them.
//
//     pose MODEL.onnx PICTURE DRAWN.png
//
// It takes the BodyPix and PoseNet models of github.com/keijiro/BodyPixSentis, such as
// MobileNetV1-x050-stride16.onnx.
#include <falconet/drawing.h>
#include <falconet/falconet.h>
#include <falconet/files.h>

#include <array>
#include <cstdio>
#include <iostream>

using namespace falconet;

int main(int count, char** words) try {
  if (count != 4) throw std::invalid_argument("usage: pose MODEL.onnx PICTURE DRAWN.png");
  constexpr int side = 513;  // One more than a multiple of the model's stride.
  const Tensor picture = read_picture(words[2]);
  const Tensor input = Tensor::zeros(DType::f32, {1, side, side, 3});
  const Transform back = to_tensor(ImageView::of(picture), input,
                                   {.fit = Fit::letterbox,
                                    .mean = {127.5F, 127.5F, 127.5F},
                                    .deviation = {{127.5F, 127.5F, 127.5F}}});

  Session session(Model::open(words[1]));
  Tensor heatmaps;
  Tensor offsets;
  session.run({{"input", input}}, {{"heatmaps", heatmaps}, {"short_offsets", offsets}});

  std::array<Keypoint, 17> keypoints;
  decode_heatmaps(heatmaps, offsets, side, side, keypoints);
  map_back(keypoints, back);
  for (const auto& [x, y, score] : keypoints) std::printf("%.0f %.0f %.2f\n", x, y, score);
  draw_keypoints(picture, keypoints);
  write_picture(words[3], picture);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
