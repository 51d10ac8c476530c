// Arithmetic, comparisons and casts in the arguments' own type.
#include <limits>

#include "backends/cpu/kernels/elementwise/kernels.h"
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/simd/element_loops.h"
#include "core/element.h"

namespace falconet::cpu::FALCONET_ISA {
namespace {

// The bits of the float next to `value` whose last one is set, unless it is exact. Rounding that to
// fewer bits gives what rounding the value itself would.
FALCONET_INLINE inline std::uint32_t rounded_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  const double size = __builtin_fabs(nearest);
  const std::uint32_t truncated =
      __builtin_bit_cast(std::uint32_t, nearest) - (size > __builtin_fabs(value) ? 1U : 0U);
  return truncated | (size != __builtin_fabs(value) ? 1U : 0U);
}

template <typename Stored>
class TypedOperation {
 public:
  static bool run(const TypedJob& job) {
    using enum Op;
    using Truth = std::uint8_t;
    switch (job.op) {
      case cast: return run_cast(job);
      case add: return map(job, [](T a, T b, T) { return combined<add>(a, b); });
      case multiply: return map(job, [](T a, T b, T) { return combined<multiply>(a, b); });
      case minimum: return map(job, [](T a, T b, T) { return combined<minimum>(a, b); });
      case maximum: return map(job, [](T a, T b, T) { return combined<maximum>(a, b); });
      case equal: return map<Truth>(job, [](T a, T b, T) { return a == b; });
      case less: return map<Truth>(job, [](T a, T b, T) { return a < b; });
      case less_equal: return map<Truth>(job, [](T a, T b, T) { return a <= b; });
      default: break;
    }
    if constexpr (std::is_same_v<T, float>) {
      return true;
    } else {
      return run_beyond_floats(job);
    }
  }

 private:
  using T = Number<Stored>;

  // Unused arguments are never loaded, once `function` is inlined.
  template <typename Result = T, typename Function>
  FALCONET_INLINE static bool map(const TypedJob job, Function function) {
    const auto [a, b, c] = job.arguments;
    for_each_element(job.count, [&, a = a, b = b, c = c](Index i) FALCONET_INLINE {
      const auto result = function(get<Stored>(a, i), get<Stored>(b, i), get<Stored>(c, i));
      put(job.output, i, static_cast<Result>(result));
    });
    return true;
  }

  FALCONET_INLINE static T negated(T a) { return static_cast<T>(-wrapping(a)); }

  static bool run_beyond_floats(const TypedJob& job) {
    using enum Op;
    switch (job.op) {
      case negate: return map(job, [](T a, T, T) { return negated(a); });
      case sign:
        return map(job, [](T a, T, T) {
          return a > 0 ? T{1} : T{0} > a ? T(-1) : is_nan(a) ? a : T{0};
        });
      case subtract: return map(job, [](T a, T b, T) { return wrapping(a) - wrapping(b); });
      case clamp:
        return map(job,
                   [](T a, T b, T c) { return combined<minimum>(combined<maximum>(a, b), c); });
      case select: return run_select(job);
      default: break;
    }
    if constexpr (std::is_floating_point_v<T>) {
      return run_on_reals(job);
    } else {
      return run_on_integers(job);
    }
  }

  static bool run_select(const TypedJob job) {
    for_each_element(job.count, [&](Index i) FALCONET_INLINE {
      const T if_true = get<Stored>(job.arguments[1], i);
      const T if_false = get<Stored>(job.arguments[2], i);
      put(job.output, i, get<std::uint8_t>(job.arguments[0], i) != 0 ? if_true : if_false);
    });
    return true;
  }

  static bool run_on_reals(const TypedJob& job) {
    switch (job.op) {
      case Op::absolute: return map(job, [](T a, T, T) { return __builtin_fabs(a); });
      case Op::floor: return map(job, [](T a, T, T) { return __builtin_floor(a); });
      case Op::ceil: return map(job, [](T a, T, T) { return __builtin_ceil(a); });
      case Op::round: return map(job, [](T a, T, T) { return __builtin_nearbyint(a); });
      case Op::sqrt: return map(job, [](T a, T, T) { return __builtin_sqrt(a); });
      case Op::reciprocal: return map(job, [](T a, T, T) { return 1 / a; });
      default: return map(job, [](T a, T b, T) { return a / b; });
    }
  }

  static bool run_on_integers(const TypedJob& job) {
    using Unsigned = std::make_unsigned_t<T>;
    static constexpr Unsigned bits = 8 * sizeof(T);
    static constexpr T ones = std::is_same_v<Stored, bool> ? T{1} : T(-1);
    switch (job.op) {
      case Op::absolute: return map(job, [](T a, T, T) { return T{0} > a ? negated(a) : a; });
      case Op::bit_not: return map(job, [](T a, T, T) { return a ^ ones; });
      case Op::bit_and: return map(job, [](T a, T b, T) { return a & b; });
      case Op::bit_or: return map(job, [](T a, T b, T) { return a | b; });
      case Op::bit_xor: return map(job, [](T a, T b, T) { return a ^ b; });
      case Op::shift_left:
        return map(job, [](T a, T b, T) {
          const auto shifted = wrapping(a) << (wrapping(b) % bits);
          return static_cast<Unsigned>(b) < bits ? shifted : 0;
        });
      case Op::shift_right:
        return map(job, [](T a, T b, T) {
          const auto shifted = static_cast<T>(a >> (wrapping(b) % bits));
          return static_cast<Unsigned>(b) < bits ? shifted : T{0} > a ? T(-1) : T{0};
        });
      case Op::power: return run_power(job);
      default: return run_division(job);
    }
  }

  static bool run_power(const TypedJob job) {
    for (Index i = 0; i < job.count; ++i) {
      T base = get<Stored>(job.arguments[0], i);
      const T exponent = get<Stored>(job.arguments[1], i);
      T result = T{0} > exponent && base != 1 && base != T(-1) ? 0 : 1;
      for (auto bits = wrapping(exponent); bits != 0; bits >>= 1U) {
        result = combined<Op::multiply>(result, (bits & 1U) != 0 ? base : T{1});
        base = combined<Op::multiply>(base, base);
      }
      put(job.output, i, result);
    }
    return true;
  }

  // A float that holds both integers rounds no quotient up to the next one, and has vector
  // division.
  FALCONET_INLINE static T quotient(T a, T b) {
    using Wide =
        std::conditional_t<sizeof(T) == 8, T, std::conditional_t<sizeof(T) == 4, double, float>>;
    const bool negates = std::is_signed_v<T> && b == T(-1);  // The lowest value would overflow.
    const auto result =
        static_cast<T>(static_cast<Wide>(a) / static_cast<Wide>(negates ? T{1} : b));
    return negates ? negated(result) : result;
  }

  static bool run_division(const TypedJob& job) {
    if (any(job.arguments[1], job.count, [](T b) { return b == 0; })) return false;
    if (job.op == Op::divide) return map(job, [](T a, T b, T) { return quotient(a, b); });
    const T takes_divisors_sign = job.op == Op::modulo ? T(-1) : T{0};
    return map(job, [=](T a, T b, T) {
      const auto rest = static_cast<T>(wrapping(a) - wrapping(quotient(a, b)) * wrapping(b));
      const T missing = T{0} > static_cast<T>(rest ^ b) ? b & takes_divisors_sign : 0;
      return rest != 0 ? rest + missing : 0;
    });
  }

  template <typename Test>
  FALCONET_INLINE static bool any(const std::byte* elements, Index count, Test test) {
    std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t> found = 0;
#pragma omp simd reduction(| : found)
    for (Index i = 0; i < count; ++i) found |= test(get<Stored>(elements, i)) ? 1U : 0U;
    return found != 0;
  }

  // An integer of either sign takes the same bits.
  static bool run_cast(const TypedJob& job) {
    switch (job.to) {
      case DType::f32: return map<float>(job, [](T a, T, T) { return a; });
      case DType::f16:
      case DType::bf16:
        return map<std::uint32_t>(job,
                                  [](T a, T, T) { return rounded_to_odd(static_cast<double>(a)); });
      case DType::f64: return map<double>(job, [](T a, T, T) { return a; });
      case DType::boolean: return map<std::uint8_t>(job, [](T a, T, T) { return a != 0; });
      default: break;
    }
    using Whole = std::conditional_t<std::is_floating_point_v<T>, std::int32_t, T>;
    if constexpr (std::is_floating_point_v<T>) {
      // Vectors convert only to 32 bits, and only what fits.
      const auto is_large = [](T a) { return !(__builtin_fabs(a) < 0x1p31); };
      if (any(job.arguments[0], job.count, is_large)) return cast_one_by_one(job);
    }
    const auto whole = [](T a, T, T) FALCONET_INLINE { return static_cast<Whole>(a); };
    switch (size_of(job.to)) {
      case 1: return map<std::uint8_t>(job, whole);
      case 2: return map<std::uint16_t>(job, whole);
      case 4: return map<std::uint32_t>(job, whole);
      default: return map<std::uint64_t>(job, whole);
    }
  }

  // Flattened, so that no copy of a shared function gets this set's instructions.
  __attribute__((flatten, cold)) static bool cast_one_by_one(const TypedJob& job) {
    for (Index i = 0; i < job.count; ++i) {
      store_element(job.to, job.output + i * static_cast<Index>(size_of(job.to)),
                    get<Stored>(job.arguments[0], i));
    }
    return true;
  }
};

template <typename Stored>
constexpr KernelEntry typed_operation() {
  return entry<kernel::typed_elementwise, TypedOperation<Stored>::run>(
      {.from = dtype_of<Stored>()});
}

}  // namespace

extern constinit const KernelTable typed_operations_kernels = {
    typed_operation<float>(),         typed_operation<double>(),
    typed_operation<bool>(),          typed_operation<std::int8_t>(),
    typed_operation<std::uint8_t>(),  typed_operation<std::int32_t>(),
    typed_operation<std::uint32_t>(), typed_operation<std::int64_t>(),
};

}  // namespace falconet::cpu::FALCONET_ISA
