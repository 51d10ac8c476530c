// GEMV and GEMM of int8 rows by weights that are quantized in blocks, to 4 or 8 bits.
//
// The products of a group are summed in integers, and then scaled into float32 totals. The GEMV
// unpacks the weights in registers. The GEMM unpacks each panel once, for all rows.
#include <algorithm>

#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/gemm/block_streams.h"
#include "backends/cpu/kernels/integers/microkernel.h"
#include "backends/cpu/kernels/integers/round_rows.h"
#include "backends/cpu/kernels/simd/portable_lanes.h"

namespace falconet::cpu::FALCONET_ISA {
namespace blocks {
namespace {

using Q = Microkernel;
using Vector = Q::Vector;
using Floats = Q::Floats;

// The base's partial loads and stores are not inlined, so other instruction sets would share them.
struct L : PortableLanes<Q::count, Q::registers> {
  __attribute__((noinline)) static Floats load_first(const float* source, Index lanes) {
    Floats value{};
    copy_bytes(source, &value, lanes * Index{sizeof(float)});
    return value;
  }

  __attribute__((noinline)) static void store_first(Floats value, float* target, Index lanes) {
    copy_bytes(&value, target, lanes * Index{sizeof(float)});
  }
};

struct ParameterReader {
  template <typename T>
  FALCONET_INLINE static Floats read(const std::byte* source) {
    if constexpr (std::is_same_v<T, float>) {
      return load_as<Floats>(source);
    } else if constexpr (std::is_same_v<T, Float16>) {
      return Q::load_float16(source);
    } else if constexpr (std::is_same_v<T, BFloat16>) {
      return bits_as<Floats>(Q::widen_uint16(source) << 16);
    } else {
      return to_floats<Q>(Q::widen(reinterpret_cast<const Byte*>(source)));
    }
  }
};

// Reads the packed weights for the microkernel `M`, one group after another.
template <typename M, int Bits>
class WeightReader {
 public:
  static constexpr Index step_words = block_step * Bits / 32 * Q::count;
  static constexpr Index step_bytes = step_words * sizeof(std::uint32_t);

  // It starts at this vector of columns.
  FALCONET_INLINE WeightReader(const BlockWeights& weights, Index group, Index vector = 0)
      : weights_(weights),
        group_(group),
        block_groups_(weights.block / group),
        parameter_(vector * weights.blocks),
        words_(weights.words + parameter_ * block_words()) {}

  Index group() const { return group_; }
  Index groups() const { return weights_.blocks * block_groups_; }  // In a row.
  Index block_words() const { return weights_.block / block_step * step_words; }
  const std::uint32_t* words() const { return words_; }

  FALCONET_INLINE static typename M::Weights unpack(const std::uint32_t* words) {
    Vector quads[step_quads];
    FALCONET_UNROLL
    for (int quad = 0; quad < step_quads; ++quad) {
      const auto word = load_as<Vector>(words + quad * Bits / 8 * Q::count);
      if constexpr (Bits == 4) {
        quads[quad] =
            quad % 2 == 0 ? word & low_nibbles : bits_as<Vector>(bits_as<Q::Bytes>(word) >> 4);
      } else {
        quads[quad] = flips_signs ? word ^ sign_bits : word;
      }
    }
    return M::arrange(quads);
  }

  // These two read the group's parameters, in vectors of columns that are `distance` blocks apart.

  template <Index Count>
  FALCONET_INLINE void load_scales(Index distance, Floats (&scales)[Count]) const {
    load_parameters<ParameterReader>(weights_.scales, parameter_, distance, scales);
  }

  template <Index Count>
  FALCONET_INLINE void load_zero_points(Index distance, Floats (&zero_points)[Count]) const {
    load_parameters<ParameterReader>(weights_.zero_points, parameter_, distance, zero_points);
    if constexpr (flips_signs) {
      FALCONET_UNROLL
      for (Floats& zero_point : zero_points) zero_point -= sign_shift;
    }
  }

  FALCONET_INLINE void next_step() { step(words_, step_words); }

  FALCONET_INLINE void next_group() {
    if (--groups_left_ > 0) return;
    groups_left_ = block_groups_;
    ++parameter_;
  }

 private:
  static constexpr bool flips_signs = Bits == 8 && M::takes_signed;

  BlockWeights weights_;
  Index group_;
  Index block_groups_;
  Index groups_left_ = block_groups_;
  Index parameter_;
  const std::uint32_t* words_;
};

// A GroupFooter in every lane. It takes a group's integer sums to a float32 total in two steps.
class Footer {
 public:
  FALCONET_INLINE explicit Footer(const Byte* footer)
      : scale_(L::splat(load_as<float>(footer + offsetof(GroupFooter, scale)))),
        sum_(L::splat(load_as<float>(footer + offsetof(GroupFooter, sum)))) {}

  // This is exact if the zero point is a whole number.
  FALCONET_INLINE Floats centred(Vector sums, Floats zero_point) const {
    return Q::fused_multiply_add(-zero_point, sum_, to_floats<Q>(sums));
  }

  FALCONET_INLINE Floats add_scaled(Floats centred_sums, Floats scale, Floats total) const {
    return Q::fused_multiply_add(centred_sums, scale * scale_, total);
  }

 private:
  Floats scale_;
  Floats sum_;
};

// One row times a vector of columns in each stream, which is `distance` blocks long.
template <typename M, int Bits>
FALCONET_INLINE inline void multiply_streams(WeightReader<M, Bits>& reader, Index distance,
                                             const Byte* row, Floats (&results)[gemv_streams]) {
  const Index stream_words = distance * reader.block_words();
  Floats totals[gemv_streams] = {};
  for (Index left = reader.groups(); left > 0; --left, row += sizeof(GroupFooter)) {
    typename M::Sums sums[gemv_streams][1][1] = {};
    const Byte* const group_end = row + reader.group();
    do {
      FALCONET_UNROLL
      for (Index stream = 0; stream < gemv_streams; ++stream) {
        const std::uint32_t* words = reader.words() + stream * stream_words;
        GemvStreams<L>::prefetch<WeightReader<M, Bits>::step_bytes>(words);
        const typename M::Weights unpacked = reader.unpack(words);
        M::template add_step<1, 1>({row}, 0, &unpacked, sums[stream]);
      }
      reader.next_step();
      step(row, block_step);
    } while (row != group_end);
    const Footer footer(row);
    Floats values[gemv_streams];
    Floats scales[gemv_streams];
    reader.load_zero_points(distance, values);
    FALCONET_UNROLL
    for (Index stream = 0; stream < gemv_streams; ++stream) {
      values[stream] = footer.centred(M::total(sums[stream], 0, 0), values[stream]);
    }
    reader.load_scales(distance, scales);
    FALCONET_UNROLL
    for (Index stream = 0; stream < gemv_streams; ++stream) {
      totals[stream] = footer.add_scaled(values[stream], scales[stream], totals[stream]);
    }
    reader.next_group();
  }
  FALCONET_UNROLL
  for (Index stream = 0; stream < gemv_streams; ++stream) results[stream] = totals[stream];
}

// Rows after the first find the weights in the L1 cache.
template <int Bits>
void gemv(const BlockWeights& weights, const RoundedRows& input, const Epilogue& epilogue) {
  const GemvStreams<L> streams(weights.columns);
  for (Index position = 0; position < streams.length; ++position) {
    for (Index row = 0; row < input.count; ++row) {
      WeightReader<BlockMicrokernel<Bits, true>, Bits> reader(weights, input.group, position);
      Floats results[gemv_streams];
      multiply_streams(reader, streams.distance * weights.blocks,
                       input.rows.data + row * input.rows.stride, results);
      streams.store(epilogue_from(epilogue, row), position, results);
    }
  }
}

// One panel of weights at a time, unpacked in the scratch. For each group, it has the `Weights` of
// each step and vector, and then the `Parameters`. Unpacking a panel and multiplying by it each
// prefetch half of the next, so that memory is never idle.
template <typename M>
class Panel {
 public:
  static constexpr int vectors = M::tile_vectors;
  static constexpr Index width = vectors * Q::count;

  using Weights = typename M::Weights;

  struct Parameters {
    Floats scales[vectors];
    Floats zero_points[vectors];
  };

  static constexpr Index most_step_bytes = vectors * sizeof(Weights) + sizeof(Parameters);

  FALCONET_INLINE Panel(const BlockWeights& weights, Index bits, const RoundedRows& input,
                        std::byte* scratch)
      : input_(input),
        groups_(weights.blocks * weights.block / input.group),
        row_bytes_(groups_ * (input.group + Index{sizeof(GroupFooter)})),
        packed_bytes_(weights.blocks * weights.block * width * bits / 8),
        data_(scratch) {
    const Index tiles =
        input.count / M::tile_rows + divide_up(input.count % M::tile_rows, short_rows);
    prefetch_step_ = divide_up(packed_bytes_ / 2, tiles * groups_ * group_prefetches);
  }

  // Vectors past the last column are zeros.
  template <int Bits>
  FALCONET_INLINE void unpack(WeightReader<M, Bits>& reader, Index columns) {
    constexpr Index half_step_bytes = WeightReader<M, Bits>::step_bytes / 2;
    const Index steps = input_.group / block_step;
    const std::byte* prefetch_address =
        reinterpret_cast<const std::byte*>(reader.words()) + packed_bytes_;
    if (columns < width) {
      __builtin_memset(data_, 0,
                       groups_ * (steps * vectors * sizeof(Weights) + sizeof(Parameters)));
    }
    for (int v = 0; v < vectors && v * Q::count < columns; ++v) {
      auto* target = reinterpret_cast<Weights*>(data_);
      for (Index left = groups_; left > 0; --left, reader.next_group()) {
        for (Index k = 0; k < steps; ++k, target += vectors, reader.next_step()) {
          prefetch_lines<half_step_bytes>(prefetch_address);
          prefetch_address += half_step_bytes;
          target[v] = reader.unpack(reader.words());
        }
        auto* parameters = reinterpret_cast<Parameters*>(target);
        Floats loaded[1];
        reader.load_scales(0, loaded);
        parameters->scales[v] = loaded[0];
        reader.load_zero_points(0, loaded);
        parameters->zero_points[v] = loaded[0];
        target = reinterpret_cast<Weights*>(parameters + 1);
      }
    }
    prefetch_address_ = prefetch_address;
  }

  __attribute__((noinline)) void multiply(const Epilogue& epilogue, Range columns) {
    for (Index row = 0, count = input_.count; row < count;) {
      const bool is_whole = row + M::tile_rows <= count;
      const Index rows = is_whole ? M::tile_rows : std::min<Index>(short_rows, count - row);
      Totals totals;
      FALCONET_UNROLL
      for (int i = 0; i < vectors * M::tile_rows; ++i) totals[i % vectors][i / vectors] = Floats{};
      is_whole ? add_tile<M::tile_rows>(row, totals) : add_tile<short_rows>(row, totals);
      store(epilogue_from(epilogue, row), rows, columns, totals);
      row += rows;
    }
  }

 private:
  using Totals = Floats[vectors][M::tile_rows];

  // The height of the tiles that finish the rows. If one is left, it is taken twice.
  static constexpr int short_rows = 2;
  // Enough for a single tile, with weights of 4 bits in blocks of 32.
  static constexpr Index group_prefetches = divide_up(width * 8, cache_line_bytes);

  template <int Rows>
  __attribute__((noinline)) void add_tile(Index first, Totals& totals) {
    const Byte* rows[Rows];
    FALCONET_UNROLL
    for (int row = 0; row < Rows; ++row) {
      rows[row] = input_.rows.data + std::min(first + row, input_.count - 1) * input_.rows.stride;
    }
    const auto* weights = reinterpret_cast<const Weights*>(data_);
    const std::byte* prefetch_address = prefetch_address_;
    for (Index k = 0; k != row_bytes_; k += sizeof(GroupFooter)) {
      typename M::Sums sums[Rows][vectors] = {};
      const Index group_end = k + input_.group;
      M::add_step(rows, k, weights, sums);
      for (weights += vectors; (k += block_step) != group_end; step(weights, vectors)) {
        __asm__("" : "+r"(k));  // Else the compiler works out every trip count and address anew.
        M::add_step(rows, k, weights, sums);
      }
      FALCONET_UNROLL
      for (Index i = 0; i < group_prefetches; ++i, step(prefetch_address, prefetch_step_)) {
        __builtin_prefetch(prefetch_address, 0, 2);
      }
      const auto* parameters = reinterpret_cast<const Parameters*>(weights);
      const Parameters columns = *parameters;
      FALCONET_UNROLL
      for (int row = 0; row < Rows; ++row) {
        const Footer footer(rows[row] + k);
        FALCONET_UNROLL
        for (int v = 0; v < vectors; ++v) {
          const Floats centred = footer.centred(M::total(sums, row, v), columns.zero_points[v]);
          totals[v][row] = footer.add_scaled(centred, columns.scales[v], totals[v][row]);
        }
      }
      __asm__("" : "+m"(totals));  // They stay in memory, and leave the registers to the integers.
      weights = reinterpret_cast<const Weights*>(parameters + 1);
    }
    prefetch_address_ = prefetch_address;
  }

  FALCONET_INLINE static void store(const Epilogue& epilogue, Index rows, Range columns,
                                    const Totals& totals) {
    for_each_vector<L>(columns.size(), [&](Index offset, auto access) FALCONET_INLINE {
      const Index column = columns.begin + offset;
      const Floats bias = access.load(epilogue.bias + column);
      Floats results[M::tile_rows];
      FALCONET_UNROLL
      for (int row = 0; row < M::tile_rows; ++row) {
        results[row] = totals[offset / Q::count][row] + bias;
      }
      apply_epilogue<L>(epilogue, 0, column, access, results, rows);
    });
  }

  RoundedRows input_;
  Index groups_;
  Index row_bytes_;
  Index packed_bytes_;
  std::byte* data_;
  const std::byte* prefetch_address_ = nullptr;
  Index prefetch_step_ = 0;
};

template <int Bits>
void multiply(const BlockWeights& weights, const RoundedRows& input, std::byte* scratch,
              const Epilogue& epilogue) {
  if (input.count <= most_gemv_rows) return gemv<Bits>(weights, input, epilogue);
  using M = BlockMicrokernel<Bits, false>;
  Panel<M> panel(weights, Bits, input, scratch);
  WeightReader<M, Bits> reader(weights, input.group);
  for (Index column = 0; column < weights.columns; column += panel.width) {
    const Range columns = {column, std::min(column + panel.width, weights.columns)};
    panel.unpack(reader, columns.size());
    panel.multiply(epilogue, columns);
  }
}

template <int Bits, typename M = BlockMicrokernel<Bits, false>>
constexpr Int8BlockFormat format = {Q::count, M::most_group, Panel<M>::most_step_bytes, M::cycles,
                                    RowRounder<Bits>::run};

}  // namespace
}  // namespace blocks

extern constinit const KernelTable integer_blocks_kernels = {
    entry<kernel::gemm_int8_blocks, blocks::multiply<4>, blocks::format<4>>({.size = 4}),
    entry<kernel::gemm_int8_blocks, blocks::multiply<8>, blocks::format<8>>({.size = 8}),
};

}  // namespace falconet::cpu::FALCONET_ISA
