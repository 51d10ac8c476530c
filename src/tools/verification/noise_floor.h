// The noise floor of a model that quantizes or draws random numbers: how far apart two correct runs
// of it may be.
#pragma once

#include <functional>

#include "tools/edit/evaluator.h"

namespace falconet::tools {

/// Measured on first use, by running the model several times with dither before each quantization.
/// The runs are compared only with each other, so a faulty device cannot widen its own bounds.
class NoiseFloor {
 public:
  enum class Draws : std::uint8_t {
    same,   ///< The two runs being compared drew the same random numbers.
    other,  ///< They did not.
  };

  /// Runs a version of the document on a setup, and returns the values that are being checked.
  using Evaluate = std::function<Values(const Document&, const Setup&)>;

  /// `tolerance` is that of the floats that are rounded, and sets the size of the dither.
  NoiseFloor(Document document, Evaluate evaluate, const Setup& setup, double tolerance,
             Draws draws);

  /// Whether the discrepancy in this value is within the noise.
  bool explains(const std::string& value, const Discrepancy& discrepancy);

 private:
  void measure();

  Document document_;
  Evaluate evaluate_;
  Setup setup_;
  double amplitude_;
  Draws draws_;
  bool is_measured_ = false;
  // By value, between each run and the next. Infinite where even the shapes differ.
  std::map<std::string, std::vector<double>> distances_;
};

}  // namespace falconet::tools
