// Measures how far a quantized model's results are from the float model's.
#pragma once

#include "tools/quantize/network.h"
#include "tools/quantize/samples.h"

namespace falconet::tools {

struct OutputError {
  double worst = 0;    ///< The relative error of the value that is furthest off,
  std::string value;   ///< which is this one.
  double squares = 0;  ///< The sum of all values' squared relative errors.
};

/// Looks at the outputs, with two exceptions. One that a Concat joins is judged by its parts, since
/// boxes in pixels would drown the error of the scores beside them. One that is picked by rank or
/// threshold, as by NonMaxSuppression, is judged by what it is picked from.
class Judge {
 public:
  /// Judges on at most `limit` samples.
  Judge(const Network& network, const Samples& samples, std::size_t limit);

  OutputError measure(const Document& quantized, std::string_view activity);

 private:
  const Values& expected_for(const Sample& sample, std::size_t number);

  const Network& network_;
  const Samples& samples_;
  std::size_t limit_;
  Names judged_;
  Trial float_model_;
  std::vector<Values> remembered_;  // The float model's results for the first samples.
};

}  // namespace falconet::tools
