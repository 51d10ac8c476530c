#include "ir/primitive.h"

#include <algorithm>
#include <utility>

#include "core/element.h"

namespace falconet {
namespace {

// Gives what `read` does for a Conv, MatMul or BlockMatMul, and null for the others.
template <typename Read>
auto read_float_gemm(auto& primitive, Read read) -> decltype(read(std::get<Conv>(primitive))) {
  if (auto* conv = std::get_if<Conv>(&primitive)) return read(*conv);
  if (auto* matmul = std::get_if<MatMul>(&primitive)) return read(*matmul);
  if (auto* matmul = std::get_if<BlockMatMul>(&primitive)) return read(*matmul);
  return nullptr;
}

}  // namespace

std::string_view name_of(const Primitive& primitive) {
  return std::visit([](const auto& kind) { return kind.name; }, primitive);
}

bool is_logical(const Primitive& primitive) {
  return (kind_of(primitive) & kinds<Reshape, Permute, Slice, Broadcast, Concat>) != 0;
}

bool only_selects(const Primitive& primitive) {
  if (const auto* pool = std::get_if<Pool>(&primitive)) return pool->op == PoolOp::maximum;
  if (const auto* resample = std::get_if<Resample>(&primitive)) {
    return std::all_of(resample->axes.begin(), resample->axes.end(),
                       [](const ResampleAxis& axis) { return axis.weights.empty(); });
  }
  return std::holds_alternative<Gather>(primitive) ||
         (is_logical(primitive) && !std::holds_alternative<Concat>(primitive));
}

bool divides_integers(const Instruction& instruction) {
  const Op op = instruction.op;
  return (op == Op::divide || op == Op::modulo || op == Op::remainder) &&
         !is_float(instruction.dtype);
}

const Expression* epilogue_of(const Primitive& primitive) {
  return read_float_gemm(primitive, [](const auto& gemm) { return &gemm.epilogue; });
}

Expression* epilogue_of(Primitive& primitive) {
  return read_float_gemm(primitive, [](auto& gemm) { return &gemm.epilogue; });
}

std::size_t first_epilogue_input(const Primitive& primitive) {
  if (integer_epilogue_of(primitive) != nullptr) return integer_input::residual;
  return std::holds_alternative<BlockMatMul>(primitive) ? block_input::zero_points + 1
                                                        : gemm_input_count;
}

bool is_exact(const Primitive& primitive) {
  const bool* exact = read_float_gemm(primitive, [](const auto& gemm) { return &gemm.exact; });
  return exact != nullptr && *exact;
}

void set_exact(Primitive& primitive) {
  if (bool* exact = read_float_gemm(primitive, [](auto& gemm) { return &gemm.exact; })) {
    *exact = true;
  }
}

const IntegerEpilogue* integer_epilogue_of(const Primitive& primitive) {
  if (const auto* conv = std::get_if<IntegerConv>(&primitive)) return &conv->epilogue;
  if (const auto* matmul = std::get_if<IntegerMatMul>(&primitive)) return &matmul->epilogue;
  return nullptr;
}

IntegerEpilogue* integer_epilogue_of(Primitive& primitive) {
  return const_cast<IntegerEpilogue*>(integer_epilogue_of(std::as_const(primitive)));
}

std::optional<Conv> convolution_of(const Primitive& primitive) {
  const auto geometry = [](const auto& conv) {
    return Conv{conv.window, conv.groups, conv.transposed};
  };
  if (const auto* conv = std::get_if<Conv>(&primitive)) return geometry(*conv);
  if (const auto* conv = std::get_if<IntegerConv>(&primitive)) return geometry(*conv);
  return std::nullopt;
}

}  // namespace falconet
