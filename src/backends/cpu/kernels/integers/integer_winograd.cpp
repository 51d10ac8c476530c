// The transforms of Winograd's F(2x2, 3x3) and F(4x4, 3x3), in integers and exact.
//
// The weights' transform is scaled to whole numbers, so the results come out 4 or 576 times too
// large, modulo 2^32. An odd factor has an inverse there; each factor of two costs a bit of range.
// Transformed inputs reach 100 * 255 and weights 144 * 128, which int16 holds.
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/integers/microkernel.h"
#include "backends/cpu/kernels/integers/requantizer.h"

namespace falconet::cpu::FALCONET_ISA {

template <typename Q, int Size>
class IntegerWinograd {
  static constexpr int span = Size + 2;
  static constexpr int lost_bits = Size == 2 ? 2 : 6;
  static constexpr std::uint32_t inverse_of_nine = 0x38E38E39;

 public:
  static void weights(Matrix<const std::int16_t> taps, Matrix<std::int16_t> positions,
                      Index count) {
    for (Index first = 0; first < count; first += int16_lanes) {
      Int16s halfway[3][span];
      for (int y = 0; y < 3; ++y) {
        const auto tap = [&](int x) FALCONET_INLINE {
          return load_as<Int16s>(taps.data + (y * 3 + x) * taps.stride + first);
        };
        transform_weights({tap(0), tap(1), tap(2)}, halfway[y]);
      }
      for (int x = 0; x < span; ++x) {
        Int16s column[span];
        transform_weights({halfway[0][x], halfway[1][x], halfway[2][x]}, column);
        for (int y = 0; y < span; ++y) {
          store_to(positions.data + (y * span + x) * positions.stride + first, column[y]);
        }
      }
    }
  }

  static void input(const IntegerWinogradInputJob& job) {
    if (job.lines.size() == span && job.pixels.size() == span) {
      input_tile<false>(job);
    } else {
      input_tile<true>(job);
    }
  }

  static void output(Matrix<const std::int32_t> sums, Block real, Index channels,
                     const Requantization& given) {
    for (Index channel = 0; channel < channels; channel += int16_lanes) {
      Vector halfway[2][Size][span];
      for (int v = 0; v < 2; ++v) {
        transform_columns({sums.data + channel + v * Q::count, sums.stride}, halfway[v]);
      }
      const Index left = channels - channel;
      Requantization epilogue = given;
      const Index line_bytes = epilogue.output.line_stride * (epilogue.type == DType::u8 ? 1 : 4);
      for (Index y = 0; y < real.rows; ++y) {
        Vector line[Size][2];
        FALCONET_UNROLL
        for (int v = 0; v < 2; ++v) {
          Vector results[Size];
          transform_sums(halfway[v][y], results);
          FALCONET_UNROLL
          for (int x = 0; x < Size; ++x) line[x][v] = unscaled(results[x]);
        }
        Requantizer<Q>::end_part(epilogue, {0, channel},
                                 {real.columns, left < int16_lanes ? left : int16_lanes}, line);
        epilogue.output.data = static_cast<Byte*>(epilogue.output.data) + line_bytes;
        epilogue.residual.data += epilogue.residual.line_stride;
      }
    }
  }

  static constexpr IntegerWinogradFormat format = {Q::count, (1 << (31 - lost_bits)) - 1};

 private:
  using Int16s = typename Q::Int16s;
  using Vector = typename Q::Vector;

  static constexpr Index int16_lanes = 2 * Q::count;

  FALCONET_INLINE static void transform_weights(const Int16s (&g)[3], Int16s (&result)[span]) {
    const Int16s ends = g[0] + g[2];
    if constexpr (Size == 2) {
      result[0] = g[0] * 2;
      result[1] = ends + g[1];
      result[2] = ends - g[1];
      result[3] = g[2] * 2;
    } else {
      result[0] = g[0] * 6;
      result[1] = (ends + g[1]) * -4;
      result[2] = (ends - g[1]) * -4;
      result[3] = g[0] + g[2] * 4 + g[1] * 2;
      result[4] = g[0] + g[2] * 4 - g[1] * 2;
      result[5] = g[2] * 6;  // A quarter of its value; `transform_sums` multiplies by four.
    }
  }

  FALCONET_INLINE static void transform_inputs(const Int16s (&d)[span], Int16s (&result)[span]) {
    if constexpr (Size == 2) {
      result[0] = d[0] - d[2];
      result[1] = d[1] + d[2];
      result[2] = d[2] - d[1];
      result[3] = d[3] - d[1];
    } else {
      const Int16s even = d[4] - d[2];
      const Int16s odd = d[3] - d[1];
      result[0] = (d[0] - d[2]) * 4 + even;
      result[1] = (d[4] - d[2] * 4) + (d[3] - d[1] * 4);
      result[2] = (d[4] - d[2] * 4) - (d[3] - d[1] * 4);
      result[3] = even + odd * 2;
      result[4] = even - odd * 2;
      result[5] = d[5] - d[3] - odd * 4;
    }
  }

  FALCONET_INLINE static void transform_sums(const Vector (&m)[span], Vector (&result)[Size]) {
    if constexpr (Size == 2) {
      result[0] = m[0] + m[1] + m[2];
      result[1] = m[1] - m[2] + m[3];
    } else {
      result[0] = m[0] + (m[1] + m[2]) + (m[3] + m[4]);
      result[1] = (m[1] - m[2]) + (m[3] - m[4]) * 2;
      result[2] = (m[1] + m[2]) + (m[3] + m[4]) * 4;
      result[3] = (m[1] - m[2]) + (m[3] - m[4]) * 8 + m[5] * 4;
    }
  }

  FALCONET_INLINE static Vector unscaled(Vector sum) {
    if constexpr (Size == 4) sum *= inverse_of_nine;
    return bits_as<Vector>(bits_as<typename Q::Integers>(sum) >> lost_bits);
  }

  FALCONET_INLINE static void transform_columns(Matrix<const std::int32_t> sums,
                                                Vector (&halfway)[Size][span]) {
    for (int x = 0; x < span; ++x, sums.data += sums.stride) {
      Vector column[span];
      const std::int32_t* source = sums.data;
      FALCONET_UNROLL
      for (int y = 0; y < span; ++y, step(source, span * sums.stride)) {
        column[y] = load_as<Vector>(source);
      }
      Vector results[Size];
      transform_sums(column, results);
      FALCONET_UNROLL
      for (int y = 0; y < Size; ++y) halfway[y][x] = results[y];
    }
  }

  template <bool AtEdge>
  static void input_tile(const IntegerWinogradInputJob job) {
    const Int16s zero_points = Int16s{} + static_cast<std::int16_t>(job.zero_point);
    for (Index next = 0; next < job.channels; next += int16_lanes) {
      const Index channel = next + int16_lanes <= job.channels ? next : job.channels - int16_lanes;
      Int16s halfway[span][span];
      for (int y = 0; y < span; ++y) {
        const bool line_is_real = !AtEdge || (y >= job.lines.begin && y < job.lines.end);
        const Index line = (y - job.lines.begin) * job.input.line_stride + channel;
        Int16s values[span];
        FALCONET_UNROLL
        for (int x = 0; x < span; ++x) {
          const Index offset = line + (x - job.pixels.begin) * job.input.pixel_stride;
          const bool is_real =
              !AtEdge || (line_is_real && x >= job.pixels.begin && x < job.pixels.end);
          values[x] = is_real ? Q::widen_to_int16(job.input.data + offset) - zero_points : Int16s{};
        }
        transform_inputs(values, halfway[y]);
      }
      for (int x = 0; x < span; ++x) {
        Int16s column[span];
        Int16s results[span];
        FALCONET_UNROLL
        for (int y = 0; y < span; ++y) column[y] = halfway[y][x];
        transform_inputs(column, results);
        std::int16_t* target = job.output + x * job.position_stride + channel;
        FALCONET_UNROLL
        for (int y = 0; y < span; ++y, step(target, span * job.position_stride)) {
          store_to(target, results[y]);
        }
      }
    }
  }
};

using Tile2 = IntegerWinograd<Microkernel, 2>;
using Tile4 = IntegerWinograd<Microkernel, 4>;

extern constinit const KernelTable integer_winograd_kernels = {
    entry<kernel::integer_winograd_weights, Tile2::weights, Tile2::format>({.size = 2}),
    entry<kernel::integer_winograd_input, Tile2::input>({.size = 2}),
    entry<kernel::integer_winograd_output, Tile2::output>({.size = 2}),
    entry<kernel::integer_winograd_weights, Tile4::weights, Tile4::format>({.size = 4}),
    entry<kernel::integer_winograd_input, Tile4::input>({.size = 4}),
    entry<kernel::integer_winograd_output, Tile4::output>({.size = 4}),
};

}  // namespace falconet::cpu::FALCONET_ISA
