#include "backends/cpu/gemm/packed_blocks.h"

#include <algorithm>

#include "core/element.h"
#include "core/fail.h"

namespace falconet::cpu {
namespace {

constexpr Index bits_in_word = 32;
constexpr Index most_fields_in_word = 8;

// What makes a signed field of so many bits an unsigned one.
int field_shift(DType dtype, Index bits) {
  return dtype == DType::i8 ? 1 << (bits - 1) : 0;
}

// ONNX's integers of four bits arrive as bytes.
bool fit_four_bits(const HostView& bytes) {
  const int shift = field_shift(bytes.dtype, 4);
  const auto* data = reinterpret_cast<const std::uint8_t*>(bytes.data);
  const int inner = bytes.strides[0] < bytes.strides[1] ? 0 : 1;
  for (Index line = 0; line < bytes.shape[1 - inner]; ++line, data += bytes.strides[1 - inner]) {
    for (Index i = 0; i < bytes.shape[inner]; ++i) {
      if (((data[i * bytes.strides[inner]] + shift) & 0xF0) != 0) return false;
    }
  }
  return true;
}

// Joins `count` fields of a row into a word. They start at a byte, and may be narrower than `bits`.
std::uint32_t join_fields(const std::uint8_t* row, Index stride, Index count, Index stored_bits,
                          Index bits) {
  std::uint32_t word = 0;
  const std::uint32_t mask = (1U << std::min(stored_bits, bits)) - 1;
  for (Index field = 0; field < count; ++field) {
    const Index place = field * stored_bits;
    word |= (row[(place >> 3U) * stride] >> (place & 7U) & mask) << (field * bits);
  }
  return word;
}

}  // namespace

bool PackedBlocks::can_hold(const Program& program, const Step& step, DequantizeBlocks format) {
  const auto is_constant = [&](std::size_t input) { return program.constant(step.inputs[input]); };
  return is_constant(1) && is_constant(block_input::scales) &&
         is_constant(block_input::zero_points) && format.block % most_fields_in_word == 0;
}

PackedBlocks::PackedBlocks(const StepContext& context, DequantizeBlocks format)
    : lanes_(context.kernels.find(kernel::gemv_blocks).format().lanes),
      padded_columns_(round_up(context.program.shape(context.step.inputs[1])[0], lanes_)),
      depth_(context.program.shape(context.step.inputs[0]).back()),
      block_(std::min(format.block, round_up(depth_, most_fields_in_word))),
      blocks_(divide_up(depth_, block_)) {
  const auto pack = [&](std::size_t operand, const std::string& key,
                        FunctionRef<Memory(const HostView&)> packer) {
    return context.compile.constants.packed(
        context.program.constant(context.step.inputs[operand]), PackedAs::weights,
        message("{} for {} lanes", key, lanes_), context.compile.evaluator, packer);
  };
  const Index stored_bits = format.bits;
  words_ = pack(1, message("{} fields of {} bits in blocks of {}", depth_, stored_bits, block_),
                [&](const HostView& bytes) { return pack_fields(bytes, stored_bits); });
  // An earlier plan may have chosen the width, so it is read off the result.
  bits_ = static_cast<Index>(words_->memory.size()) * 8 / (padded_columns_ * padded_depth());

  const auto parameters = [&](std::size_t operand, int shift) {
    return pack(operand, message("block parameters plus {}", shift), [&](const HostView& values) {
      return pack_parameters(values, static_cast<float>(shift));
    });
  };
  scales_ = parameters(block_input::scales, 0);
  zero_points_ = parameters(block_input::zero_points,
                            field_shift(context.program.dtype(context.step.inputs[1]), bits_));
}

Memory PackedBlocks::pack_fields(const HostView& bytes, Index stored_bits) const {
  const Index bits = stored_bits < 8 || fit_four_bits(bytes) ? 4 : 8;
  const Index fields = bits_in_word / bits;
  const Index words = padded_depth() / fields;
  const Index word_bytes = fields * stored_bits / 8;
  const std::uint32_t one_in_each_field = ~0U / ((1U << bits) - 1);
  // Flipping a field's sign bit shifts it.
  const std::uint32_t signs = one_in_each_field * field_shift(bytes.dtype, bits);
  const bool lies_as_words = stored_bits == bits && bytes.strides[1] == 1;

  Memory memory(TensorType{DType::u32, {padded_columns_, words}}.bytes());
  std::fill_n(memory.as<std::uint32_t>(), padded_columns_ * words, 0);
  for (Index column = 0; column < bytes.shape[0]; ++column) {
    std::uint32_t* target =
        memory.as<std::uint32_t>() + (column - column % lanes_) * words + column % lanes_;
    const std::byte* source = bytes.address(column * bytes.strides[0]);
    for (Index left = depth_; left > 0; left -= fields, target += lanes_) {
      const std::uint32_t word =
          lies_as_words && left >= fields
              ? read_unaligned<std::uint32_t>(source)
              : join_fields(reinterpret_cast<const std::uint8_t*>(source), bytes.strides[1],
                            std::min(left, fields), stored_bits, bits);
      *target = word ^ signs;
      source += word_bytes * bytes.strides[1];
    }
  }
  return memory;
}

Memory PackedBlocks::pack_parameters(const HostView& parameters, float shift) const {
  Memory memory(TensorType{DType::f32, {padded_columns_, blocks_}}.bytes());
  std::fill_n(memory.as<float>(), padded_columns_ * blocks_, 0.0F);
  for (Index column = 0; column < parameters.shape[0]; ++column) {
    float* target = memory.as<float>() + (column - column % lanes_) * blocks_ + column % lanes_;
    for (Index block = 0; block < blocks_; ++block) {
      const Index offset = column * parameters.strides[0] + block * parameters.strides[1];
      target[block * lanes_] = read_unaligned<float>(parameters.address(offset)) + shift;
    }
  }
  return memory;
}

BlockWeights PackedBlocks::columns(Range some) const {
  return {words_->memory.as<std::uint32_t>() + some.begin * (padded_depth() * bits_ / bits_in_word),
          scales_->memory.as<float>() + some.begin * blocks_,
          zero_points_->memory.as<float>() + some.begin * blocks_,
          bits_,
          block_,
          blocks_,
          some.size()};
}

}  // namespace falconet::cpu
