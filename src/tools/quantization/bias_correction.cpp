#include "tools/quantization/bias_correction.h"

#include <algorithm>

namespace falconet::tools {
namespace {

// Each sample adds as many values to a mean as the layer has pixels, so a few dozen are enough.
constexpr std::size_t samples_for_means = 32;

// Accumulates how a quantized layer's result differs from the float layer's.
class BiasError {
 public:
  explicit BiasError(std::span<float> bias) : bias_(bias), sums_(bias.size()) {}

  // The channels of Conv, ConvTranspose and Gemm all lie along axis 1.
  void add(const Tensor& quantized, const Tensor& layer) {
    const Mapping actual = quantized.map<const float>();
    const Mapping expected = layer.map<const float>();
    const std::size_t run = sums_.empty() ? actual.size() : dense_strides(layer.shape())[1];
    for (std::size_t first = 0; first < actual.size(); first += run) {
      double sum = 0;
      for (std::size_t index = first; index < first + run; ++index) {
        error_.add(actual[index], expected[index]);
        sum += actual[index] - expected[index];
      }
      if (!sums_.empty()) sums_[first / run % sums_.size()] += sum;
    }
  }

  /// Returns the relative error after the correction.
  double correct() {
    const double count = std::max(error_.count / std::max<double>(sums_.size(), 1), 1.0);
    for (std::size_t channel = 0; channel < sums_.size(); ++channel) {
      bias_[channel] -= sums_[channel] / count;
      error_.squared_difference -= sums_[channel] * sums_[channel] / count;
    }
    error_.squared_difference = std::max(error_.squared_difference, 0.0);
    return error_.relative_error();
  }

 private:
  std::span<float> bias_;
  std::vector<double> sums_;  // By channel.
  ErrorSum error_;
};

}  // namespace

std::vector<double> correct_biases(const Network& network, const Samples& samples,
                                   QdqWriter& writer) {
  Names quantized_results;
  const Document document = writer.write_side_by_side(quantized_results);
  Names wanted = quantized_results;
  std::vector<BiasError> bias_errors;
  for (const LayerCost& layer : network.layers()) {
    wanted.push_back(network.node(layer.node).outputs[0]);
    bias_errors.emplace_back(writer.bias(layer.node));
  }

  Evaluator evaluator(document, wanted, network.context());
  samples.for_each(samples_for_means, "correcting biases", [&](const Sample& sample) {
    const Values& values = evaluator.run(sample);
    for (std::size_t layer = 0; layer < bias_errors.size(); ++layer) {
      bias_errors[layer].add(values.at(quantized_results[layer]),
                             values.at(wanted[quantized_results.size() + layer]));
    }
  });
  std::vector<double> errors(bias_errors.size());
  std::ranges::transform(bias_errors, errors.begin(), &BiasError::correct);
  return errors;
}

}  // namespace falconet::tools
