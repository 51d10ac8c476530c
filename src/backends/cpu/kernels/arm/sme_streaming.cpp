// All the code that runs in streaming mode, and the float32 GEMM kernel over it.
#include <arm_sme.h>

#include "backends/cpu/kernels/arm/neon_lanes.h"
#include "backends/cpu/kernels/arm/sme_unit.h"
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/gemm/epilogue.h"

// The four tiles of 32-bit sums are the register ZA.
#define FALCONET_STREAMING __arm_streaming __arm_inout("za")

namespace falconet::cpu::FALCONET_ISA {
namespace {

FALCONET_INLINE inline svbool_t first_words(Index count) __arm_streaming {
  return svwhilelt_b32(Index{0}, count);
}

// Four groups of sixteen words of sixteen rows. Row `r` of the four tiles is rows `4 r` to `4 r +
// 3` of ZA as bytes.
FALCONET_INLINE inline void load_rows(const std::byte* const* rows, Index count, Index offset,
                                      Index words) FALCONET_STREAMING {
  const svcount_t bytes = svwhilelt_c8(Index{0}, words * word_bytes, 4);
  for (Index row = 0; row < count; ++row) {
    svwrite_hor_za8_vg4(0, static_cast<std::uint32_t>(4 * row),
                        svld1_x4(bytes, reinterpret_cast<const std::uint8_t*>(rows[row] + offset)));
  }
}

template <int Tile>
FALCONET_INLINE inline void store_columns(Index words, Word* packed) FALCONET_STREAMING {
  packed += Tile * unit_side * unit_rows;
  const Index count = least(words - Tile * unit_side, unit_side);
  for (Index word = 0; word < count; ++word, packed += unit_rows) {
    svst1_ver_za32(Tile, static_cast<std::uint32_t>(word), svptrue_b32(), packed);
  }
}

// The tiles `Left` and `Left + 1`, which lie side by side.
template <int Left, bool Stores>
FALCONET_INLINE inline void move_sums(Matrix<Word> sums, Index rows, Index left_columns,
                                      Index right_columns) FALCONET_STREAMING {
  const svbool_t left = first_words(left_columns);
  const svbool_t right = first_words(right_columns);
  for (std::uint32_t row = 0; row < least(rows, unit_side); ++row, sums.data += sums.stride) {
    if constexpr (Stores) {
      svst1_hor_za32(Left, row, left, sums.data);
      svst1_hor_za32(Left + 1, row, right, sums.data + left_columns);
    } else {
      svld1_hor_za32(Left, row, left, sums.data);
      svld1_hor_za32(Left + 1, row, right, sums.data + left_columns);
    }
  }
}

template <bool Stores>
FALCONET_INLINE inline void move_all_sums(const UnitJob& job, Index column, Index left_columns,
                                          Index right_columns) FALCONET_STREAMING {
  const auto [sums, stride] = job.sums;
  move_sums<0, Stores>({sums + column, stride}, job.rows, left_columns, right_columns);
  move_sums<2, Stores>({sums + unit_side * stride + column, stride}, job.rows - unit_side,
                       left_columns, right_columns);
}

template <typename Input, int Tile>
FALCONET_INLINE inline void add_product(svuint32_t rows, svuint32_t columns) FALCONET_STREAMING {
  const svbool_t all = svptrue_b8();
  if constexpr (std::is_same_v<Input, float>) {
    svmopa_za32_m(Tile, all, all, svreinterpret_f32(rows), svreinterpret_f32(columns));
  } else if constexpr (std::is_same_v<Input, Float16>) {
    svmopa_za32_m(Tile, all, all, svreinterpret_f16(rows), svreinterpret_f16(columns));
  } else if constexpr (std::is_same_v<Input, BFloat16>) {
    svmopa_za32_m(Tile, all, all, svreinterpret_bf16(rows), svreinterpret_bf16(columns));
  } else {
    svusmopa_za32_m(Tile, all, all, svreinterpret_u8(rows), svreinterpret_s8(columns));
  }
}

template <typename Input>
FALCONET_INLINE inline void add_products(const UnitJob& job, UnitJob::Columns left,
                                         UnitJob::Columns right) FALCONET_STREAMING {
  const svcount_t real_rows = svwhilelt_c32(Index{0}, job.rows, 2);
  const svbool_t real_left = first_words(left.count);
  const svbool_t real_right = first_words(right.count);
  Matrix<const Word> packed = job.packed;
#pragma clang loop unroll_count(4)
  for (Index count = job.words.size(); count > 0; --count) {
    const svuint32x2_t rows = svld1_x2(real_rows, packed.data);
    const svuint32_t first = svld1(real_left, left.words.data);
    const svuint32_t second = svld1(real_right, right.words.data);
    add_product<Input, 0>(svget2(rows, 0), first);
    add_product<Input, 1>(svget2(rows, 0), second);
    add_product<Input, 2>(svget2(rows, 1), first);
    add_product<Input, 3>(svget2(rows, 1), second);
    packed.data += packed.stride;
    left.words.data += left.words.stride;
    right.words.data += right.words.stride;
  }
}

using SmeFloats = SmeMicrokernel<NeonLanes, float>;

}  // namespace

__arm_new("za") __arm_locally_streaming void pack_for_sme(const PackRowsJob& job) {
  for (Index word = job.words.begin; word < job.words.end;) {
    const PackRowsJob::Piece piece = job.piece_at(word);
    const Index words = least(piece.words, 4 * unit_side);
    for (Index row = 0; row < job.count; row += unit_side) {
      load_rows(job.rows + row, least(job.count - row, unit_side), piece.offset, words);
      Word* const packed = job.packed + (word - job.words.begin) * unit_rows + row;
      store_columns<0>(words, packed);
      store_columns<1>(words, packed);
      store_columns<2>(words, packed);
      store_columns<3>(words, packed);
    }
    word += words;
  }
}

template <typename Input>
__arm_new("za") __arm_locally_streaming void multiply_on_sme(const UnitJob& job) {
  for (Index column = 0; column < job.columns;) {
    const UnitJob::Columns left = job.columns_from(column);
    const UnitJob::Columns right = job.columns_from(column + left.count);
    job.adds ? move_all_sums<false>(job, column, left.count, right.count) : svzero_za();
    add_products<Input>(job, left, right);
    move_all_sums<true>(job, column, left.count, right.count);
    column += left.count + right.count;
  }
}

template void multiply_on_sme<float>(const UnitJob&);
template void multiply_on_sme<Float16>(const UnitJob&);
template void multiply_on_sme<BFloat16>(const UnitJob&);
template void multiply_on_sme<std::uint8_t>(const UnitJob&);

extern constinit const KernelTable sme_streaming_kernels = {
    entry<kernel::gemm<float>, UnitGemm<SmeFloats, FloatEpilogue<NeonLanes>>::run,
          unit_gemm_format<SmeFloats>>(),
};

}  // namespace falconet::cpu::FALCONET_ISA
