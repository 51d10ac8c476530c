// Requantization: the epilogue of a register tile in the integer GEMM, depthwise and Winograd
// kernels.
//
// Sums are requantized in registers. The tile's bytes then lie without gaps, so a lookup table and
// a residual work on whole vectors however few the channels are.
#pragma once

#include "backends/cpu/kernels/integers/elementwise.h"

namespace falconet::cpu {

template <typename Q>
class Requantizer {
 public:
  using Parameters = Requantization;
  using Vector = typename Q::Vector;

  template <int Rows, int Vectors>
  FALCONET_INLINE static void start(const Requantization& epilogue, const TilePosition& place,
                                    Vector (&sums)[Rows][Vectors]) {
    FALCONET_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Index column = place.column + v * Q::count;
      const Vector first = epilogue.initial_sums != nullptr
                               ? load_as<Vector>(epilogue.initial_sums + column)
                               : Vector{};
      FALCONET_UNROLL
      for (int row = 0; row < Rows; ++row) sums[row][v] = first;
    }
    if (__builtin_expect(epilogue.row_sums == nullptr, 1)) return;
    FALCONET_UNROLL
    for (int row = 0; row < Rows; ++row) {
      const auto term = static_cast<std::uint32_t>(epilogue.row_sums[place.pixel + row]);
      FALCONET_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        sums[row][v] +=
            load_as<Vector>(epilogue.row_sum_factors + place.column + v * Q::count) * term;
      }
    }
  }

  template <int Rows, int Vectors>
  FALCONET_INLINE static void end(const Requantization& epilogue, const TilePosition& place,
                                  Vector (&sums)[Rows][Vectors]) {
    end_part(epilogue, {place.pixel, place.column},
             {Rows, (Vectors - 1) * Q::count + place.last_lanes}, sums);
  }

  /// Stores only `real` of the tile, whose first result is `corner` away from the job's.
  template <int Rows, int Vectors>
  FALCONET_INLINE static void end_part(const Requantization& epilogue, Block corner, Block real,
                                       Vector (&sums)[Rows][Vectors]) {
    const Index stride = epilogue.output.pixel_stride;
    const Index offset = corner.rows * stride + corner.columns;
    if (epilogue.type != DType::u8) {
      if (epilogue.type == DType::f32) scale(epilogue, corner.columns, sums);
      auto* target = static_cast<std::uint32_t*>(epilogue.output.data) + offset;
      if (real.rows == Rows && real.columns == Vectors * Q::count)
        return store_rows(sums, target, stride);
      std::uint32_t spilled[Rows * Vectors * Q::count];
      store_rows(sums, spilled, Vectors * Q::count);
      return copy_wide({spilled, Vectors * Q::count}, {target, stride}, real);
    }
    scale(epilogue, corner.columns, sums);
    constexpr Index width = Vectors * Q::count;
    constexpr int groups = (Rows * Vectors + 3) / 4;
    alignas(Q::byte_count) Byte bytes[groups * Q::byte_count];
    const OutputRange range = epilogue.range;
    FALCONET_UNROLL
    for (int group = 0; group < groups; ++group) {
      const auto steps = [&](int part) FALCONET_INLINE {
        const int number = 4 * group + part < Rows * Vectors ? 4 * group + part : 4 * group;
        return bits_as<Floats>(sums[number / Vectors][number % Vectors]);
      };
      store_to(bytes + group * Q::byte_count,
               Q::narrow({steps(0), steps(1), steps(2), steps(3)}, range));
    }
    if (epilogue.table != nullptr)
      IntegerElementwise<Q>::look_up(bytes, epilogue.table, bytes, sizeof(bytes));
    if (epilogue.combine != nullptr) {
      alignas(Q::byte_count) Byte others[sizeof(bytes)];
      const Index residual_stride = epilogue.residual.pixel_stride;
      const Byte* residual =
          epilogue.residual.data + corner.rows * residual_stride + corner.columns;
      copy_rows<Rows, width>({residual, residual_stride}, {others, width}, real);
      IntegerElementwise<Q>::combine(bytes, others, *epilogue.combine, bytes, sizeof(bytes));
    }
    Byte* target = static_cast<Byte*>(epilogue.output.data) + offset;
    copy_rows<Rows, width>({bytes, width}, {target, stride}, real);
  }

 private:
  using Floats = typename Q::Floats;

  // Leaves the bits of floats in the sums.
  template <int Rows, int Vectors>
  FALCONET_INLINE static void scale(const Requantization& epilogue, Index column,
                                    Vector (&sums)[Rows][Vectors]) {
    FALCONET_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const auto scales = load_as<Floats>(epilogue.scales + column + v * Q::count);
      const auto biases = load_as<Floats>(epilogue.biases + column + v * Q::count);
      FALCONET_UNROLL
      for (int row = 0; row < Rows; ++row) {
        sums[row][v] = bits_as<Vector>(to_floats<Q>(sums[row][v]) * scales + biases);
      }
    }
  }

  template <int Rows, int Vectors>
  FALCONET_INLINE static void store_rows(const Vector (&sums)[Rows][Vectors], std::uint32_t* target,
                                         Index stride) {
    FALCONET_UNROLL
    for (int row = 0; row < Rows; ++row, step(target, stride)) {
      FALCONET_UNROLL
      for (int v = 0; v < Vectors; ++v) store_to(target + v * Q::count, sums[row][v]);
    }
  }

  template <int Rows, Index Width>
  FALCONET_INLINE static void copy_rows(Matrix<const Byte> source, Matrix<Byte> target,
                                        Block real) {
    if (real.columns != Width) return copy_part(source, target, real);
    FALCONET_UNROLL
    for (int row = 0; row < Rows; ++row) {
      if (row > 0 && row == real.rows) return;
      __builtin_memcpy(target.data, source.data, Width);
      source.data += source.stride;
      target.data += target.stride;
    }
  }

  __attribute__((noinline)) static void copy_part(Matrix<const Byte> source, Matrix<Byte> target,
                                                  Block real) {
    for (Index row = 0; row < real.rows; ++row) {
      copy_bytes(source.data + row * source.stride, target.data + row * target.stride,
                 real.columns);
    }
  }

  FALCONET_INLINE static void copy_wide(Matrix<const std::uint32_t> source,
                                        Matrix<std::uint32_t> target, Block real) {
    constexpr Index size = sizeof(std::uint32_t);
    copy_part({reinterpret_cast<const Byte*>(source.data), source.stride * size},
              {reinterpret_cast<Byte*>(target.data), target.stride * size},
              {real.rows, real.columns * size});
  }
};

}  // namespace falconet::cpu
