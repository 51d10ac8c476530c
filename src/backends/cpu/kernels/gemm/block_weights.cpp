// GEMV and dequantization for weights that are quantized in blocks, to 4 or 8 bits.
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/gemm/epilogue.h"
#include "backends/cpu/kernels/simd/typed_lanes.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

constexpr int word_bits = 32;
constexpr int half_word_bits = 16;
constexpr LaneFormat block_format = {lanes};

HWY_INLINE Int32s load_words(const std::uint32_t* words) {
  return hn::LoadU(int32_tag, reinterpret_cast<const std::int32_t*>(words));
}

// A field is masked out where it lies in its half of the word, which saves a shift for each. Its
// value then comes out too large by this factor.
template <int Bits>
constexpr float field_factor(Index field) {
  return static_cast<float>(1 << (field * Bits % half_word_bits));
}

template <int Bits>
HWY_INLINE Vector scaled_field(Int32s words, int field) {
  const Int32s half = field * Bits < half_word_bits ? words : hn::ShiftRight<half_word_bits>(words);
  const int mask = ((1 << Bits) - 1) << (field * Bits % half_word_bits);
  return hn::ConvertTo(tag, hn::And(half, hn::Set(int32_tag, mask)));
}

template <int Bits>
void dequantize_fields(BlockWeights weights, Matrix<float> panel) {
  constexpr int fields = word_bits / Bits;
  for (Index column = 0; column < weights.columns; column += lanes) {
    float* target = panel.data + column;
    for (Index block = 0; block < weights.blocks; ++block) {
      const Vector scale = L::load(std::exchange(weights.scales, weights.scales + lanes));
      const Vector zero = L::load(std::exchange(weights.zero_points, weights.zero_points + lanes));
      for (Index done = 0; done < weights.block; done += fields, weights.words += lanes) {
        const Int32s words = load_words(weights.words);
        FALCONET_UNROLL
        for (int field = 0; field < fields; ++field, step(target, panel.stride)) {
          const Vector centred = hn::MulSub(scaled_field<Bits>(words, field),
                                            L::splat(1 / field_factor<Bits>(field)), zero);
          L::store(hn::Mul(centred, scale), target);
        }
      }
    }
  }
}

// Packs the input. Each block becomes its values, divided by their fields' factors, followed by
// their plain sum, which the zero point is multiplied by.
template <int Bits>
void pack_row(const BlockWeights& weights, const float* row, Index depth, float* packed) {
  constexpr int fields = word_bits / Bits;
  for (Index first = 0; first < depth; first += weights.block) {
    float sums[fields] = {};
    for (Index word = first; word < first + weights.block; word += fields) {
      FALCONET_UNROLL
      for (int field = 0; field < fields; ++field) {
        const float input = word + field < depth ? row[word + field] : 0;
        *packed++ = input / field_factor<Bits>(field);
        sums[field] += input;
      }
    }
    for (int field = 1; field < fields; ++field) sums[0] += sums[field];
    *packed++ = sums[0];
  }
}

// Gives the sums of one vector of columns, and moves the weights on to the next.
template <int Bits>
HWY_INLINE Vector multiply_columns(BlockWeights& weights, const float* packed) {
  constexpr int fields = word_bits / Bits;
  constexpr int chains = 4;  // Enough to hide the latency of a multiply-add.
  constexpr Index prefetch_words = 256;
  Vector total = hn::Zero(tag);
  for (Index block = 0; block < weights.blocks; ++block) {
    Vector sums[chains] = {hn::Zero(tag), hn::Zero(tag), hn::Zero(tag), hn::Zero(tag)};
    for (Index done = 0; done < weights.block; done += fields, weights.words += lanes) {
      __builtin_prefetch(weights.words + prefetch_words);
      const Int32s words = load_words(weights.words);
      FALCONET_UNROLL
      for (int field = 0; field < fields; ++field) {
        Vector& sum = sums[field % chains];
        sum = hn::MulAdd(scaled_field<Bits>(words, field), L::splat(*packed++), sum);
      }
    }
    const Vector sum = hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]));
    const Vector centred = hn::NegMulAdd(L::load(weights.zero_points), L::splat(*packed++), sum);
    total = hn::MulAdd(centred, L::load(weights.scales), total);
    weights.scales += lanes;
    weights.zero_points += lanes;
  }
  return total;
}

template <int Bits>
void multiply_row(BlockWeights weights, const float* row, Index depth, float* packed,
                  const Epilogue epilogue) {
  pack_row<Bits>(weights, row, depth, packed);
  for (Index column = 0; column < weights.columns; column += lanes) {
    Vector sums[] = {multiply_columns<Bits>(weights, packed)};
    for_each_vector<L>(HWY_MIN(lanes, weights.columns - column),
                       [&](Index /*position*/, auto access) FALCONET_INLINE {
                         sums[0] = hn::Add(sums[0], access.load(epilogue.bias + column));
                         apply_epilogue<L, 1>(epilogue, 0, column, access, sums);
                       });
  }
}

void dequantize_blocks(const BlockWeights& weights, Matrix<float> panel) {
  (weights.bits == 4 ? dequantize_fields<4> : dequantize_fields<8>)(weights, panel);
}

void gemv_blocks(const BlockWeights& weights, const float* row, Index depth, float* scratch,
                 const Epilogue& epilogue) {
  (weights.bits == 4 ? multiply_row<4> : multiply_row<8>)(weights, row, depth, scratch, epilogue);
}

}  // namespace

extern constinit const KernelTable block_weights_kernels = {
    entry<kernel::gemv_blocks, gemv_blocks, block_format>(),
    entry<kernel::dequantize_blocks, dequantize_blocks>(),
};

}  // namespace falconet::cpu::FALCONET_ISA
