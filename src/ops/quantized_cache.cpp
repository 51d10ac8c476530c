#include "ops/quantized_cache.h"

#include "ir/idioms.h"
#include "ops/arguments.h"
#include "ops/block_quantization.h"

namespace falconet {
namespace {

// A byte holds two values of 4 bits, the first in its lower half. Each is offset to be unsigned.
constexpr double nibble_values = 16;
constexpr double nibble_offset = 8;

}  // namespace

CacheQuantization::CacheQuantization(Builder& b, const Node& node, std::string_view type_name,
                                     std::size_t scales_input, const Shape& heads)
    : bits_(node.integer("kv_cache_bit_width", 8)) {
  const std::string_view type = node.text(type_name, "NONE");
  if (type == "NONE") return;
  require(type == "PER_TENSOR" || type == "PER_CHANNEL",
          "{} is {}, but must be NONE, PER_TENSOR or PER_CHANNEL", type_name, quote(type));
  require(bits_ == 8 || (bits_ == 4 && heads[3] % 2 == 0),
          "a cache cannot hold heads of {} values in {} bits each", heads[3], bits_);
  const Shape shape = type == "PER_TENSOR" ? Shape{} : Shape{heads[1], 1, heads[3]};
  scales_ = b.reshape(b.cast(node.input(scales_input), DType::f32), shape);
}

// ONNX Runtime multiplies by the reciprocal, and takes a scale of zero for one.
Value CacheQuantization::quantize(Builder& b, const Value& rows) const {
  if (!scales_) return rows;
  const Value factors =
      b.select(b.map(Op::equal, {*scales_, 0}), 1, b.map(Op::reciprocal, {*scales_}));
  const Value steps = b.multiply(b.widen(rows), factors);
  if (bits_ == 8) return b.saturate(steps, DType::i8);
  const Value whole = b.clamp(b.map(Op::round, {steps}), -nibble_offset, nibble_offset - 1);
  const Value pairs = split_axis(b, b.add(whole, nibble_offset), 3, {rows.shape[3] / 2, 2});
  return b.saturate(b.add(pick(b, pairs, 4, 0), b.multiply(pick(b, pairs, 4, 1), nibble_values)),
                    DType::u8);
}

Value CacheQuantization::dequantize(Builder& b, const Value& stored) const {
  if (!scales_) return stored;
  const Value steps = bits_ == 8 ? b.cast(stored, DType::f32)
                                 : b.subtract(unpack_fields(b, stored, bits_), nibble_offset);
  return b.multiply(steps, *scales_);
}

}  // namespace falconet
