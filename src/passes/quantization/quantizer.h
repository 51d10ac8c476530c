// Gives the bytes that a float value would be quantized to, without computing the floats.
#pragma once

#include "passes/quantization/dequantized.h"

namespace falconet {

/// Real numbers to unsigned bytes.
struct Encoding {
  std::uint8_t operator()(float real) const { return rounding(real / scale); }

  float scale = 1;  ///< Positive, so that order is kept.
  Rounding rounding{};
};

class Quantizer {
 public:
  Quantizer(Rewriter& rewriter, Dequantizations& dequantizations)
      : rewriter_(rewriter), b_(rewriter.builder()), dequantizations_(dequantizations) {}

  /// Falls back on a Quantize step. `exclusive` says that nothing else needs the floats.
  Value quantize(const Value& x, const Encoding& encoding, bool exclusive);

 private:
  struct Request {
    Encoding encoding;
    bool exclusive;
    int depth;
  };

  // Activations whose parameters are known when planning.
  struct Fixed {
    Value bytes;
    int zero_point;
    float scale;
  };

  // A value that depends on nothing but the byte in the same place of another.
  struct Tabulated {
    Value bytes;
    Value table;
  };

  std::optional<Value> from_integers(const Value& x, const Request& request);
  std::optional<Value> from_input(ValueId input, Request request);
  Value from_floats(const Value& x, const Encoding& encoding);
  Value from_table(const Tabulated& function, const Encoding& encoding);
  std::optional<Value> from_map(const Step& step, Request request);
  std::optional<Value> from_concat(const Step& step, const Request& request);
  std::optional<Value> from_average(const Step& step, const Encoding& encoding);
  std::optional<Value> from_resample(const Step& step, const Encoding& encoding);
  Value from_gemm(Step step, const Encoding& encoding);

  std::optional<Fixed> fixed(ValueId value);
  std::optional<Tabulated> tabulate(ValueId value, int depth = 0);
  std::optional<Tabulated> tabulate_map(const Step& step, int depth);
  bool share_bytes(std::span<Tabulated> functions);

  Rewriter& rewriter_;
  Builder& b_;
  Dequantizations& dequantizations_;
  std::unordered_map<ValueId, std::optional<Tabulated>> tables_;
  int values_tried_ = 0;  // For the current quantization.
};

}  // namespace falconet
