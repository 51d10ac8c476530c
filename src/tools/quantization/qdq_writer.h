// Writes quantized models in the QDQ form: float operators between DequantizeLinear and
// QuantizeLinear, which engines recognize and replace by integer kernels.
#pragma once

#include "tools/quantization/calibration.h"
#include "tools/quantization/weights.h"

namespace falconet::tools {

/// All that is needed to write the model with any selection of its nodes in integers.
class QdqWriter {
 public:
  QdqWriter(const Network& network, Grids grids, WeightFormat format);

  /// Every value of the float model keeps its name, even those that nothing reads any more.
  Document write(const Selection& selection) const;

  /// The float model, and beside each layer a quantized copy that is fed the same values.
  /// `quantized_results` receives the names of their results, in the order of the network's layers.
  Document write_side_by_side(Names& quantized_results) const;

  /// A number for each channel of a layer's result. Empty for a MatMul, which has no bias.
  std::span<float> bias(std::size_t layer);

 private:
  class Draft;

  struct Parameters {
    IntegerWeights weights;
    std::vector<float> bias;
  };

  const Network& network_;
  Grids grids_;
  std::map<std::size_t, Parameters> parameters_;  // By node, of the layers that have weights.
};

}  // namespace falconet::tools
