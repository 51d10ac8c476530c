// Names what a picture shows.
//
//     classify MODEL.onnx PICTURE LABELS.txt
//
// It takes an ImageNet classifier of 224 by 224 pixels, such as MobileNetV2 from the ONNX Model Zoo
// (github.com/onnx/models, validated/vision/classification/mobilenet), whose synset.txt has the
// labels.
#include <falconet/falconet.h>
#include <falconet/files.h>

#include <algorithm>
#include <iostream>

using namespace falconet;

int main(int count, char** words) try {
  if (count != 4) throw std::invalid_argument("usage: classify MODEL.onnx PICTURE LABELS.txt");
  const Model model = Model::open(words[1]);
  const Tensor picture = read_picture(words[2]);
  const std::vector<std::string> labels = read_labels(words[3]);

  const Tensor input = Tensor::zeros(DType::f32, {1, 3, 224, 224});
  to_tensor(ImageView::of(picture), input,
            {.fit = Fit::crop,
             .sampling = Sampling::area,
             .mean = {123.675F, 116.28F, 103.53F},
             .deviation = {{58.395F, 57.12F, 57.375F}}});

  Session session(model);
  Tensor output;
  session.run({{model.inputs()[0].name, input}}, {{model.outputs()[0].name, output}});

  const auto scores = output.map<const float>();
  std::cout << labels.at(std::ranges::max_element(scores) - scores.begin()) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
