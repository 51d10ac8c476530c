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

// Packed parameters start with this, since a later plan does not see their values.
struct alignas(memory_alignment) ParameterHeader {
  DType dtype;
  bool is_uniform;  // If so, there is only one vector of them.
};

float parameter_at(const HostView& values, Index column, Index block) {
  const Index offset = column * values.strides[0] + block * values.strides[1];
  return read_unaligned<float>(values.data + offset * Index{sizeof(float)});
}

template <typename Predicate>
bool all_parameters(const HostView& values, Predicate holds) {
  for (Index column = 0; column < (values.strides[0] == 0 ? 1 : values.shape[0]); ++column) {
    for (Index block = 0; block < values.shape[1]; ++block) {
      if (!holds(parameter_at(values, column, block))) return false;
    }
  }
  return true;
}

// With `may_round`, a number may change by as much as a normal float16 would, which is a sixteenth
// of what int8 does to the largest input of a block.
ParameterHeader narrowest_form(const HostView& values, float shift, bool may_round) {
  constexpr float float16_error = 0x1p-11F;
  const auto all = [&](auto holds) {
    return all_parameters(values, [&](float x) { return holds(x + shift); });
  };
  const float first = parameter_at(values, 0, 0) + shift;
  if (all([&](float x) { return x == first; })) return {DType::f32, true};
  if (all([](float x) { return x == cast_element<std::uint8_t>(x); })) return {DType::u8, false};
  if (all([](float x) { return std::bit_cast<std::uint32_t>(x) << 16U == 0; })) {
    return {DType::bf16, false};
  }
  const float allowed = may_round ? float16_error : 0;
  const bool fit_float16 =
      all([&](float x) { return std::abs(to_float(to_float16(x)) - x) <= allowed * std::abs(x); });
  return {fit_float16 ? DType::f16 : DType::f32, false};
}

void store_parameter(DType dtype, std::byte* target, float value) {
  if (dtype != DType::bf16) return store_element(dtype, target, value);
  *reinterpret_cast<std::uint16_t*>(target) = std::bit_cast<std::uint32_t>(value) >> 16U;
}

Index depth_of(const StepContext& context) {
  return context.program.shape(context.step.inputs[0]).back();
}

}  // namespace

bool PackedBlocks::can_hold(const Program& program, const Step& step, DequantizeBlocks format) {
  const auto is_constant = [&](std::size_t input) { return program.constant(step.inputs[input]); };
  return is_constant(1) && is_constant(block_input::scales) &&
         is_constant(block_input::zero_points) &&
         (format.block % most_fields_in_word == 0 ||
          format.block >= program.shape(step.inputs[0]).back());
}

PackedBlocks::PackedBlocks(const StepContext& context, DequantizeBlocks format, Index lanes)
    : lanes_(lanes),
      columns_(context.program.shape(context.step.inputs[1])[0]),
      padded_columns_(round_up(columns_, lanes_)),
      block_(format.block < depth_of(context) ? format.block
                                              : round_up(depth_of(context), block_step)),
      blocks_(divide_up(depth_of(context), block_)) {
  ConstantPool& pool = context.compile.constants;
  const auto pack = [&](std::size_t operand, const std::string& key,
                        FunctionRef<Memory(const HostView&)> packer) {
    return pool.packed(context.program.constant(context.step.inputs[operand]), PackedAs::weights,
                       key, context.compile.evaluator, packer);
  };
  words_ = pack(1, message("{} fields of {} bits for {} lanes", padded_depth(), format.bits, lanes),
                [&](const HostView& bytes) { return pack_fields(bytes, format.bits, pool); });
  // An earlier plan may have chosen the width, so it is read off the result.
  bits_ = static_cast<Index>(words_->memory.size()) * 8 / (padded_columns_ * padded_depth());

  const auto parameters = [&](std::size_t operand, int shift, bool may_round) {
    return pack(operand, message("parameters {} {} {}", lanes, shift, may_round),
                [&](const HostView& values) {
                  return pack_parameters(values, static_cast<float>(shift), may_round, pool);
                });
  };
  const int shift = field_shift(context.program.dtype(context.step.inputs[1]), bits_);
  scales_ = parameters(block_input::scales, 0, format.allows_int8);
  zero_points_ = parameters(block_input::zero_points, shift, false);
  all_ = {.words = words_->memory.as<std::uint32_t>(),
          .scales = parameters_of(*scales_),
          .zero_points = parameters_of(*zero_points_),
          .codebook = format.codebook != nullptr ? format.codebook->data() : nullptr,
          .block = block_,
          .blocks = blocks_};
}

// Fields that pad the last block are kept. Their inputs are zeros.
Memory PackedBlocks::pack_fields(const HostView& bytes, Index stored_bits,
                                 ConstantPool& pool) const {
  const Index bits = stored_bits < 8 || fit_four_bits(bytes) ? 4 : 8;
  const Index fields = bits_in_word / bits;
  const Index words = padded_depth() / fields;
  const Index word_bytes = fields * stored_bits / 8;
  const Index stored_fields = std::min(bytes.shape[1] * 8 / stored_bits, padded_depth());
  const std::uint32_t one_in_each_field = ~0U / ((1U << bits) - 1);
  // Flipping a field's sign bit shifts it.
  const std::uint32_t signs = one_in_each_field * field_shift(bytes.dtype, bits);
  const bool lies_as_words = stored_bits == bits && bytes.strides[1] == 1;

  Memory memory = pool.allocate_weights(TensorType{DType::u32, {padded_columns_, words}}.bytes());
  for (Index column = 0; column < bytes.shape[0]; ++column) {
    std::uint32_t* target =
        memory.as<std::uint32_t>() + (column - column % lanes_) * words + column % lanes_;
    if (column % lanes_ == 0) std::fill_n(target, lanes_ * words, 0);
    const std::byte* source = bytes.address(column * bytes.strides[0]);
    for (Index left = stored_fields; left > 0; left -= fields, target += lanes_) {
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

Memory PackedBlocks::pack_parameters(const HostView& values, float shift, bool may_round,
                                     ConstantPool& pool) const {
  const ParameterHeader header = narrowest_form(values, shift, may_round);
  const Index count = header.is_uniform ? lanes_ : padded_columns_ * blocks_;
  const Index size = bytes_of(header.dtype);
  Memory memory = pool.allocate_weights(sizeof(header) + TensorType{header.dtype, {count}}.bytes());
  *memory.as<ParameterHeader>() = header;
  std::byte* packed = memory.data() + sizeof(header);
  if (header.is_uniform) {
    std::fill_n(reinterpret_cast<float*>(packed), count, parameter_at(values, 0, 0) + shift);
    return memory;
  }
  std::fill_n(packed, count * size, std::byte{0});
  for (Index column = 0; column < values.shape[0]; ++column) {
    std::byte* target = packed + ((column - column % lanes_) * blocks_ + column % lanes_) * size;
    for (Index block = 0; block < blocks_; ++block, target += lanes_ * size) {
      store_parameter(header.dtype, target, parameter_at(values, column, block) + shift);
    }
  }
  return memory;
}

BlockParameters PackedBlocks::parameters_of(const PackedConstant& packed) const {
  const ParameterHeader& header = *packed.memory.as<ParameterHeader>();
  return {packed.memory.data() + sizeof(header), header.dtype,
          header.is_uniform ? 0 : lanes_ * bytes_of(header.dtype)};
}

PackedColumns PackedBlocks::words() const {
  const Index depth = padded_depth() * bits_ / bits_in_word;
  return {{words_, words_->memory.data()}, DType::u32, columns_, depth, lanes_, lanes_};
}

std::optional<PackedColumns> PackedBlocks::scales() const {
  const auto [data, dtype, stride] = all_.scales;
  if (stride == 0) return std::nullopt;
  return PackedColumns{{scales_, data}, dtype, columns_, blocks_, lanes_, lanes_};
}

BlockWeights PackedBlocks::columns(Range some) const {
  const Index blocks_before = some.begin / lanes_ * blocks_;
  BlockWeights weights = all_;
  weights.words += some.begin * (padded_depth() * bits_ / bits_in_word);
  weights.scales.data += blocks_before * weights.scales.stride;
  weights.zero_points.data += blocks_before * weights.zero_points.stride;
  weights.columns = some.size();
  return weights;
}

}  // namespace falconet::cpu
