// The few kinds of work that all operators lower to. Passes and back ends know only these.
//
// A primitive holds attributes. Its operands, and so all shapes and types, are in its Step.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "core/geometry.h"
#include "ir/attention_primitive.h"
#include "ir/expression.h"
#include "ir/integer_primitives.h"
#include "ir/irregular_primitives.h"
#include "ir/picture.h"
#include "ir/sampling_primitives.h"
#include "ir/window.h"

namespace falconet {

// Logical steps compute nothing. The layout pass turns them into views, or into a Raster.

/// The same elements in row-major order, under the output's shape.
struct Reshape {
  static constexpr std::string_view name = "Reshape";
  bool operator==(const Reshape&) const = default;
};

/// Output axis `i` is input axis `order[i]`.
struct Permute {
  static constexpr std::string_view name = "Permute";
  Axes order;
  bool operator==(const Permute&) const = default;
};

/// Along each axis, output index `i` is input index `start + i * step`.
struct Slice {
  static constexpr std::string_view name = "Slice";
  AxisList starts;
  AxisList steps;
  bool operator==(const Slice&) const = default;
};

/// Repeats the input along its axes of extent one. The ranks are equal.
struct Broadcast {
  static constexpr std::string_view name = "Broadcast";
  bool operator==(const Broadcast&) const = default;
};

struct Concat {
  static constexpr std::string_view name = "Concat";
  Index axis = 0;
  bool operator==(const Concat&) const = default;
};

// Computing steps.

/// A strided copy of each input to the output of the same number. Only the layout pass makes these.
struct Raster {
  static constexpr std::string_view name = "Raster";
  bool operator==(const Raster&) const = default;
};

/// Elementwise. Operand `i` is input `i`. Every input has the output's shape.
struct Map {
  static constexpr std::string_view name = "Map";
  Expression expression;
  bool operator==(const Map&) const = default;
};

/// The `arg` kinds reduce one axis, give int64, and take the first of equal elements.
enum class ReduceOp : std::uint8_t {
  sum,
  mean,
  product,
  minimum,
  maximum,
  arg_minimum,
  arg_maximum
};

/// The output keeps the reduced axes, with extent one. Reducing nothing gives the identity. Only
/// float32 has a `mean`.
struct Reduce {
  static constexpr std::string_view name = "Reduce";
  ReduceOp op = ReduceOp::sum;
  Axes axes;
  /// If there is one, what is reduced is this Map of the inputs, in float32.
  Expression prologue{};
  bool operator==(const Reduce&) const = default;
};

/// The inputs of a Conv or MatMul without an epilogue. In an epilogue, operand 0 is the result so
/// far, and the other operands are further inputs of the output's shape. An empty one does nothing.
inline constexpr std::size_t gemm_input_count = 3;

/// Inputs: x [N,C,H,W], weights [M,C/groups,taps,taps], bias [M]. Output: [N,M,H',W'].
///
/// When transposed, the window leads from input to output instead: tap `t` of input `i` adds to
/// output `i * stride + t * dilation - pad_before`. The weights keep the shape above.
///
/// After `store_halves`, x, the output and the epilogue's operands may be float16, although the
/// epilogue still names float32.
struct Conv {
  static constexpr std::string_view name = "Conv";
  Window window{};
  Index groups = 1;
  bool transposed = false;
  Expression epilogue{};
  bool exact = false;  ///< See `is_exact`.
  bool operator==(const Conv&) const = default;
};

/// Inputs: a [...,M,K], b [...,K,N] with the same leading axes or none, bias [N].
struct MatMul {
  static constexpr std::string_view name = "MatMul";
  Expression epilogue{};
  bool exact = false;  ///< See `is_exact`.
  bool operator==(const MatMul&) const = default;
};

enum class PoolOp : std::uint8_t {
  maximum,
  average,         ///< Over the taps inside the input.
  padded_average,  ///< Over the taps inside the input and its padding, but not beyond.
};

/// Input [N,C,H,W].
struct Pool {
  static constexpr std::string_view name = "Pool";
  PoolOp op = PoolOp::maximum;
  Window window{};
  bool operator==(const Pool&) const = default;
};

/// For each window of a maximum Pool, where its first maximum is: `y * W + x`, in int64.
struct ArgPool {
  static constexpr std::string_view name = "ArgPool";
  Window window{};
  bool operator==(const ArgPool&) const = default;
};

/// The opposite of sliding a window, as in col2im. The input has windows along `axis`, and their
/// taps along the next. The output has one axis in place of both, where each element is the sum of
/// the taps that lie on it.
struct OverlapAdd {
  static constexpr std::string_view name = "OverlapAdd";
  Index axis = 0;
  WindowAxis window{};
  bool operator==(const OverlapAdd&) const = default;
};

/// Resizes one or two axes, listed in rising order.
struct Resample {
  static constexpr std::string_view name = "Resample";
  std::vector<ResampleAxis> axes;
  bool operator==(const Resample&) const = default;
};

struct Softmax {
  static constexpr std::string_view name = "Softmax";
  Index axis = 0;
  bool operator==(const Softmax&) const = default;
};

/// It keeps its relative accuracy where one element dominates, and the result is near zero.
struct LogSoftmax {
  static constexpr std::string_view name = "LogSoftmax";
  Index axis = 0;
  bool operator==(const LogSoftmax&) const = default;
};

/// Inputs: x [...,C], scale [C], bias [C]. Gives `y / sqrt(mean(y * y) + epsilon) * scale + bias`
/// along the last axis, where y is x, less its mean if `centered`.
struct Normalize {
  static constexpr std::string_view name = "Normalize";
  float epsilon = 0;
  bool centered = true;
  bool operator==(const Normalize&) const = default;
};

/// Inputs: data, and integer indices [I]. The output is the data with `axis` of extent I. Negative
/// indices count from the end, and one that is out of range is an error.
struct Gather {
  static constexpr std::string_view name = "Gather";
  Index axis = 0;
  bool operator==(const Gather&) const = default;
};

/// The number that each field of 4 bits stands for.
using Codebook = std::array<float, 16>;

/// Inputs: bytes [N,B], which hold fields of `bits` from the lowest up, then scales and zero points
/// in float32 [N,blocks]. Gives `(field - zero point) * scale` in float32 [N,K]. Signed bytes are
/// one field each.
struct DequantizeBlocks {
  static constexpr std::string_view name = "DequantizeBlocks";
  Index bits = 8;   ///< 2, 4 or 8.
  Index block = 1;  ///< How many fields of a row share a scale.
  /// If set, a field is first replaced by its entry. It has static storage.
  const Codebook* codebook = nullptr;
  /// Whether a matmul by these weights may round its other side to int8, with a scale for each
  /// block, and round the weights' scales to float16.
  bool allows_int8 = false;
  bool operator==(const DequantizeBlocks&) const = default;
};

/// A MatMul by weights that stay quantized in blocks. Inputs: a [...,M,K], bytes [N,B], bias [N],
/// scales and zero points. The right side is the transpose of what `format` makes of these.
struct BlockMatMul {
  static constexpr std::string_view name = "BlockMatMul";
  DequantizeBlocks format{};
  Expression epilogue{};
  bool exact = false;  ///< See `is_exact`.
  bool operator==(const BlockMatMul&) const = default;
};

/// The inputs of a BlockMatMul that follow those of a MatMul.
namespace block_input {
inline constexpr std::size_t scales = 3;
inline constexpr std::size_t zero_points = 4;
}  // namespace block_input

/// Multiplies each row by the matrix of its own group, such as an expert. It is fastest where the
/// rows of a group are adjacent.
///
/// Inputs: x [R,K], the transposed matrices [G*N,K], bias [G*N], and last each row's group, int64
/// [R], which is checked as Gather's indices are. With a `format`, the weights are bytes, and the
/// bias is followed by their scales and zero points, as in a BlockMatMul. Output: [R,N].
struct GroupedMatMul {
  static constexpr std::string_view name = "GroupedMatMul";
  std::optional<DequantizeBlocks> format{};
  bool operator==(const GroupedMatMul&) const = default;
};

using Primitive =
    std::variant<Reshape, Permute, Slice, Broadcast, Concat,                                     //
                 Raster, Map, Reduce, Conv, MatMul, Pool, Resample, Softmax, Normalize, Gather,  //
                 Quantize, Lookup, CombineBytes, IntegerConv, IntegerMatMul, IntegerAverage,     //
                 IntegerResample, DequantizeBlocks, BlockMatMul, GroupedMatMul, Attention,       //
                 Cumulative, GatherElements, Scatter, Sort, NonZero, Unique, NonMaxSuppression,
                 RegionPool, Fourier, Determinant, Reinterpret, Random, Recurrent, Picture,
                 ChooseQuantization, PartialGather, ArgPool, OverlapAdd, Sample, LogSoftmax>;

/// A set of the alternatives of Primitive, with a bit for each.
using PrimitiveKinds = std::uint64_t;

inline PrimitiveKinds kind_of(const Primitive& primitive) {
  return PrimitiveKinds{1} << primitive.index();
}

template <typename Kind, std::size_t index = 0>
constexpr PrimitiveKinds kind_of() {
  if constexpr (std::is_same_v<Kind, std::variant_alternative_t<index, Primitive>>) {
    return PrimitiveKinds{1} << index;
  } else {
    return kind_of<Kind, index + 1>();
  }
}

/// The set of these primitives, as in `kinds<Reshape, Permute>`.
template <typename... Kinds>
inline constexpr PrimitiveKinds kinds = (kind_of<Kinds>() | ...);

std::string_view name_of(const Primitive& primitive);

bool is_logical(const Primitive& primitive);

/// Whether each output is an element of the first input, chosen by its place or by its rank.
bool only_selects(const Primitive& primitive);

/// Whether the instruction fails on a zero for its second argument.
bool divides_integers(const Instruction& instruction);

/// The epilogue of a Conv, MatMul or BlockMatMul, and null for the others.
Expression* epilogue_of(Primitive& primitive);
const Expression* epilogue_of(const Primitive& primitive);

/// The number of a GEMM's first input that only its epilogue reads, for integer GEMMs too.
std::size_t first_epilogue_input(const Primitive& primitive);

/// Whether this is a float GEMM whose readers would make much of a rounding error. It must add
/// up the very products that define it, so that zeros and whole numbers come out exactly, and do
/// its epilogue as a Map would.
bool is_exact(const Primitive& primitive);
/// Does nothing to the other primitives.
void set_exact(Primitive& primitive);

/// The epilogue of an IntegerConv or IntegerMatMul, and null for the others.
IntegerEpilogue* integer_epilogue_of(Primitive& primitive);
const IntegerEpilogue* integer_epilogue_of(const Primitive& primitive);

/// The geometry of a Conv or IntegerConv, without any epilogue.
std::optional<Conv> convolution_of(const Primitive& primitive);

}  // namespace falconet
