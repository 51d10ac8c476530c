#include "tools/quantize/bias_correction.h"

#include <algorithm>

namespace falconet::tools {
namespace {

// Each sample gives a mean as many values as the layer has pixels, so a few dozen settle it.
constexpr std::size_t samples_for_means = 32;

// How a twin differs from its layer.
class Drift {
 public:
  explicit Drift(std::span<float> bias) : bias_(bias), sums_(bias.size()) {}

  // The channels of Conv, ConvTranspose and Gemm all lie along axis 1.
  void add(const Tensor& twin, const Tensor& layer) {
    const Mapping actual = twin.map<const float>();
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

  /// Gives the relative error after the correction.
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
  Names twins;
  const Document document = writer.write_twins(twins);
  Names wanted = twins;
  std::vector<Drift> drifts;
  for (const LayerCost& layer : network.layers()) {
    wanted.push_back(network.node(layer.node).outputs[0]);
    drifts.emplace_back(writer.bias(layer.node));
  }

  Trial trial(document, wanted, network.bench());
  samples.for_each(samples_for_means, "correcting biases", [&](const Sample& sample) {
    const Values& values = trial.run(sample);
    for (std::size_t layer = 0; layer < drifts.size(); ++layer) {
      drifts[layer].add(values.at(twins[layer]), values.at(wanted[twins.size() + layer]));
    }
  });
  std::vector<double> errors(drifts.size());
  std::ranges::transform(drifts, errors.begin(), &Drift::correct);
  return errors;
}

}  // namespace falconet::tools
