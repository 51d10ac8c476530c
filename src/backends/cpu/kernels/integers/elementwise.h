// Elementwise kernels over contiguous bytes: quantization, lookup tables, addition and
// multiplication.
#pragma once

#include "backends/cpu/kernels/gemm/pack_input.h"
#include "backends/cpu/kernels/integers/vectors.h"

namespace falconet::cpu {

template <typename Q>
class IntegerElementwise {
 public:
  static void quantize(const float* input, float scale, const OutputRange& given, Byte* output,
                       Index count) {
    const OutputRange range = given;
    transform<float, 1>({input}, output, count, [&](const auto& sources) FALCONET_INLINE {
      return narrow_each(range, [&](Index lane) FALCONET_INLINE {
        return load_as<Floats>(sources[0] + lane) / scale;
      });
    });
  }

  /// The same with a scale of one.
  static void round(const float* steps, const OutputRange& given, Byte* output, Index count) {
    const OutputRange range = given;
    transform<float, 1>({steps}, output, count, [&](const auto& sources) FALCONET_INLINE {
      return narrow_each(
          range, [&](Index lane) FALCONET_INLINE { return load_as<Floats>(sources[0] + lane); });
    });
  }

  __attribute__((noinline)) static void look_up(const Byte* input, const Byte* table, Byte* output,
                                                Index count) {
    transform<Byte, 1>({input}, output, count, [&](const auto& sources) FALCONET_INLINE {
      return Q::look_up(load_as<Bytes>(sources[0]), table);
    });
  }

  __attribute__((noinline)) static void combine(const Byte* a, const Byte* b,
                                                const CombineParameters& given, Byte* output,
                                                Index count) {
    const CombineParameters how = given;
    const auto run = [&](auto steps_of) FALCONET_INLINE {
      transform<Byte, 2>({a, b}, output, count, [&](const auto& sources) FALCONET_INLINE {
        return narrow_each(how.range, [&](Index lane) FALCONET_INLINE {
          return steps_of(to_floats<Q>(Q::widen(sources[0] + lane)),
                          to_floats<Q>(Q::widen(sources[1] + lane)));
        });
      });
    };
    if (how.multiplies) {
      run([&](Floats x, Floats y) FALCONET_INLINE {
        return (x - how.zero_points[0]) * (y - how.zero_points[1]) * how.factors[0];
      });
    } else {
      run([&](Floats x, Floats y)
              FALCONET_INLINE { return x * how.factors[0] + y * how.factors[1] + how.shift; });
    }
  }

  /// Converts bytes to the microkernel's input type.
  static void pack_input(const PackInputJob& job) {
    pack_input_with<Byte, Input, sizeof(Bytes) / sizeof(Input)>(
        job, [](const Byte* source, Input* target) FALCONET_INLINE {
          if constexpr (sizeof(Input) == 1) {
            constexpr Byte flip = std::is_signed_v<Input> ? sign_shift : 0;
            store_to(target, load_as<Bytes>(source) ^ flip);
          } else {
            store_to(target, Q::widen_to_int16(source));
          }
        });
  }

 private:
  using Floats = typename Q::Floats;
  using Bytes = typename Q::Bytes;
  using Input = typename Q::Input;

  template <typename Steps>
  FALCONET_INLINE static Bytes narrow_each(const OutputRange& range, Steps steps_at) {
    return Q::narrow(
        {steps_at(0), steps_at(Q::count), steps_at(2 * Q::count), steps_at(3 * Q::count)}, range);
  }

  // `body` gives a vector of bytes from pointers into the inputs. The tail goes through the stack.
  template <typename T, int Inputs, typename Body>
  FALCONET_INLINE static void transform(const T* const (&inputs)[Inputs], Byte* output, Index count,
                                        Body body) {
    const T* sources[Inputs];
    Index done = 0;
    for (; done + Q::byte_count <= count; done += Q::byte_count) {
      FALCONET_UNROLL
      for (int i = 0; i < Inputs; ++i) sources[i] = inputs[i] + done;
      store_to(output + done, body(sources));
    }
    if (done == count) return;
    T tails[Inputs][Q::byte_count] = {};
    for (int i = 0; i < Inputs; ++i) {
      copy_bytes(inputs[i] + done, tails[i], (count - done) * Index{sizeof(T)});
      sources[i] = tails[i];
    }
    Byte last[Q::byte_count];
    store_to(last, body(sources));
    copy_bytes(last, output + done, count - done);
  }
};

}  // namespace falconet::cpu
