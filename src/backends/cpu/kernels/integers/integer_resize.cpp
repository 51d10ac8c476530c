// Linear and cubic resizing of bytes, one axis after the other.
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/integers/elementwise.h"
#include "backends/cpu/kernels/integers/microkernel.h"

namespace falconet::cpu::FALCONET_ISA {

template <typename Q>
class IntegerResize {
 public:
  static void line(const IntegerResizeJob& given) {
    const IntegerResizeJob job = given;
    const auto [pixels, channels] = job.block;
    float* steps = job.scratch + job.input_pixels * channels;
    for_each_run(job.input, {job.input_pixels, channels},
                 [&](const Byte* bytes, Index first, Index count) {
                   blend_vertically(job, bytes, job.scratch + first, count);
                 });
    job.horizontal.count == 2 ? blend_horizontally<2>(job, steps)
                              : blend_horizontally<0>(job, steps);
    for_each_run(job.output, {pixels, channels}, [&](Byte* bytes, Index first, Index count) {
      IntegerElementwise<Q>::round(steps + first, job.range, bytes, count);
    });
  }

 private:
  using Floats = typename Q::Floats;

  // Calls `body(bytes, first, count)` once for a line without gaps, or else for each pixel.
  template <typename T, typename Body>
  FALCONET_INLINE static void for_each_run(Matrix<T> line, Block block, Body body) {
    if (line.stride == block.columns) block = {1, block.rows * block.columns};
    for (Index pixel = 0; pixel < block.rows; ++pixel) {
      body(line.data + pixel * line.stride, pixel * block.columns, block.columns);
    }
  }

  static void blend_vertically(const IntegerResizeJob& job, const Byte* bytes, float* sums,
                               Index count) {
    const Taps vertical = job.vertical;
    const float zero_point = job.zero_point;
    const auto sum_of = [&](auto sum, auto read) FALCONET_INLINE {
      for (Index tap = 0; tap < vertical.count; ++tap) {
        sum += (read(bytes + vertical.offsets[tap]) - zero_point) * vertical.weights[tap];
      }
      return sum;
    };
    Index i = 0;
    for (; i + Q::count <= count; i += Q::count) {
      store_to(sums + i, sum_of(Floats{}, [&](const Byte* line) FALCONET_INLINE {
                 return to_floats<Q>(Q::widen(line + i));
               }));
    }
    for (; i < count; ++i) {
      sums[i] = sum_of(0.0F, [&](const Byte* line) { return static_cast<float>(line[i]); });
    }
  }

  // Each pixel writes whole vectors, and the next pixel overwrites the excess. `FixedTaps` is zero
  // if the number is not known when compiling.
  template <Index FixedTaps>
  static void blend_horizontally(const IntegerResizeJob job, float* steps) {
    const auto [pixels, channels] = job.block;
    const Index taps = FixedTaps > 0 ? FixedTaps : job.horizontal.count;
    for (Index first = 0; first < pixels * taps; first += taps, steps += channels) {
      for (Index channel = 0; channel < channels; channel += Q::count) {
        const auto term = [&](Index tap) FALCONET_INLINE {
          return load_as<Floats>(job.scratch + job.horizontal.offsets[first + tap] + channel) *
                 job.horizontal.weights[first + tap];
        };
        Floats sum = term(0);
        for (Index tap = 1; tap < taps; ++tap) sum += term(tap);
        store_to(steps + channel, sum);
      }
    }
  }
};

extern constinit const KernelTable integer_resize_kernels = {
    entry<kernel::integer_resize, IntegerResize<Microkernel>::line>(),
};

}  // namespace falconet::cpu::FALCONET_ISA
