// Converting between types, and arithmetic on narrow integers, each in one pass.
#include "backends/cpu/kernels/typed_lanes.h"
#include "backends/cpu/kernels/vectors.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

template <Index Count>
using Vectors = std::integral_constant<Index, Count>;

// Calls `body(inputs, output, vectors)` along each row: for groups of vectors, then for single
// ones, and last for a copy of what is left.
template <typename From, typename To, std::size_t Inputs, typename Body>
HWY_INLINE void for_each_group(const std::array<Matrix<const std::byte>, Inputs> inputs,
                               const Matrix<std::byte> output, const Block block, Body body) {
  for (Index row = 0; row < block.rows; ++row) {
    const std::byte* sources[Inputs];
    for (std::size_t i = 0; i < Inputs; ++i) sources[i] = inputs[i].data + row * inputs[i].stride;
    std::byte* target = output.data + row * output.stride;
    Index left = block.columns;
    const auto run = [&](auto vectors) FALCONET_INLINE {
      for (; left >= vectors * lanes; left -= vectors * lanes) {
        body(sources, target, vectors);
        FALCONET_UNROLL
        for (const std::byte*& source : sources) source += vectors * vector_bytes<From>;
        target += vectors * vector_bytes<To>;
      }
    };
    if constexpr (lanes > 1) run(Vectors<group_vectors>());
    run(Vectors<1>());
    if (lanes == 1 || left == 0) continue;

    std::byte rest[Inputs][vector_bytes<From>] = {};
    std::byte result[vector_bytes<To>];
    for (std::size_t i = 0; i < Inputs; ++i) {
      std::memcpy(rest[i], sources[i], left * sizeof(From));
      sources[i] = rest[i];
    }
    body(sources, result, Vectors<1>());
    std::memcpy(target, result, left * sizeof(To));
  }
}

template <typename From, typename To>
void convert_block(const ConvertJob& job) {
  const Vector scale = L::splat(job.rescale.scale);
  const Vector shift = L::splat(job.rescale.shift);
  for_each_group<From, To, 1>(
      {job.input}, job.output, job.block,
      [&](const auto& sources, std::byte* target, auto vectors) FALCONET_INLINE {
        constexpr Index count = decltype(vectors)::value;
        Vector values[count];
        FALCONET_UNROLL
        for (Index i = 0; i < count; ++i) {
          const Vector x = load_floats<From>(sources[0] + i * vector_bytes<From>);
          values[i] = hn::Add(hn::Mul(x, scale), shift);
        }
        store_floats<To>(values, target);
      });
}

// Sums and differences without scales need no floats, and take four times as many to a vector.
template <typename T>
bool add_plainly(const CombineJob& job) {
  const hn::ScalableTag<T> narrow;
  constexpr Index width = hn::MaxLanes(narrow);
  const auto [first_scale, second_scale] = job.scales;
  if (job.offsets[0] != 0 || job.offsets[1] != 0 || job.zero_point != 0 || first_scale != 1 ||
      (second_scale != 1 && second_scale != -1) || job.block.columns < width) {
    return false;
  }
  const Block block = job.block;
  for (Index row = 0; row < block.rows; ++row) {
    const auto* a = reinterpret_cast<const T*>(job.inputs[0].data + row * job.inputs[0].stride);
    const auto* b = reinterpret_cast<const T*>(job.inputs[1].data + row * job.inputs[1].stride);
    auto* sums = reinterpret_cast<T*>(job.output.data + row * job.output.stride);
    const auto sum = [&, adds = second_scale > 0](Index i) FALCONET_INLINE {
      const auto x = hn::LoadU(narrow, a + i);
      const auto y = hn::LoadU(narrow, b + i);
      return adds ? hn::SaturatedAdd(x, y) : hn::SaturatedSub(x, y);
    };
    // The last vector overlaps the one before, so it is read before that is written.
    const Index last = block.columns - width;
    const auto last_sum = sum(last);
    for (Index i = 0; i < last; i += width) hn::StoreU(sum(i), narrow, sums + i);
    hn::StoreU(last_sum, narrow, sums + last);
  }
  return true;
}

template <Op Operation, typename T>
void combine_block(const CombineJob& job) {
  if (Operation == Op::add && add_plainly<T>(job)) return;
  const Wholes offsets[] = {hn::Set(whole_tag, job.offsets[0]), hn::Set(whole_tag, job.offsets[1])};
  const Vector scales[] = {L::splat(job.scales[0]), L::splat(job.scales[1])};
  const Wholes zero_point = hn::Set(whole_tag, job.zero_point);
  const auto scaled = [](Wholes x, Vector scale)
                          FALCONET_INLINE { return hn::Mul(hn::ConvertTo(tag, x), scale); };
  for_each_group<T, T>(
      job.inputs, job.output, job.block,
      [&](const auto& sources, std::byte* target, auto vectors) FALCONET_INLINE {
        constexpr Index count = decltype(vectors)::value;
        Wholes results[count];
        FALCONET_UNROLL
        for (Index i = 0; i < count; ++i) {
          const Wholes a = hn::Add(load_wholes<T>(sources[0] + i * vector_bytes<T>), offsets[0]);
          const Wholes b = hn::Add(load_wholes<T>(sources[1] + i * vector_bytes<T>), offsets[1]);
          const Vector result = Operation == Op::add
                                    ? hn::Add(scaled(a, scales[0]), scaled(b, scales[1]))
                                    : scaled(hn::Mul(a, b), scales[0]);
          results[i] = hn::Add(nearest_wholes(result), zero_point);
        }
        store_wholes<T>(results, target);
      });
}

template <typename... Types>
ConvertKernel find_conversion(DType from, DType to) {
  ConvertKernel found = nullptr;
  const auto offer = [&]<typename From, typename To>(From /*tag*/, To /*tag*/) {
    if (from == dtype_of<From>() && to == dtype_of<To>()) found = convert_block<From, To>;
  };
  (offer(Types{}, float{}), ...);
  (offer(float{}, Types{}), ...);
  offer(bool{}, float{});
  // Pictures' brightness and depth, and the bytes of quantized models.
  offer(std::uint8_t{}, std::uint8_t{});
  offer(std::uint8_t{}, std::int8_t{});
  offer(std::uint8_t{}, Float16{});
  offer(std::uint16_t{}, std::uint8_t{});
  return found;
}

template <typename T>
CombineKernel combination_of(Op op) {
  if (op == Op::add) return combine_block<Op::add, T>;
  return op == Op::multiply ? combine_block<Op::multiply, T> : nullptr;
}

}  // namespace

ConvertKernel convert_kernel(DType from, DType to) {
  return find_conversion<float, Float16, BFloat16, std::int8_t, std::uint8_t, std::int16_t,
                         std::uint16_t, std::int32_t>(from, to);
}

CombineKernel combine_kernel(Op op, DType dtype) {
  switch (dtype) {
    case DType::u8: return combination_of<std::uint8_t>(op);
    case DType::i8: return combination_of<std::int8_t>(op);
    case DType::i16: return combination_of<std::int16_t>(op);
    default: return nullptr;
  }
}

}  // namespace falconet::cpu::FALCONET_ISA
