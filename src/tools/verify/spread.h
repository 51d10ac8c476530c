// How far apart two sound runs of a model may be, where it quantizes or draws random numbers.
#pragma once

#include <functional>

#include "tools/edit/trial.h"

namespace falconet::tools {

/// Measured on first use, by running the model several times with dither before each quantization.
/// The runs are compared only with each other, so a faulty device cannot widen its own bounds.
class Spread {
 public:
  enum class Draws : std::uint8_t {
    same,   ///< The two runs in question drew the same random numbers.
    other,  ///< They did not.
  };

  /// Gives the values in question for a version of the document, on this setup.
  using Evaluate = std::function<Values(const Document&, const Setup&)>;

  /// `tolerance` is that of the floats that are rounded, and sets the size of the dither.
  Spread(Document document, Evaluate evaluate, const Setup& setup, double tolerance, Draws draws);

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
