// Maximum and average pools over bytes, with vectors across the channels.
#include "backends/cpu/kernels/entry.h"
#include "backends/cpu/kernels/integers/microkernel.h"
#include "backends/cpu/kernels/padding.h"

namespace falconet::cpu::FALCONET_ISA {

template <typename Q>
class IntegerPools {
 public:
  static void maximum(const IntegerPoolJob& given) {
    const IntegerPoolJob job = given;
    for_each_window(job, [&](const RealTaps& taps, Index /*pixel*/, Byte* output) FALCONET_INLINE {
      const Index channels = job.block.columns;
      if (channels >= Q::byte_count) return store_maxima<Bytes>(taps, output, channels);
      if (channels >= 16) return store_maxima<SixteenBytes>(taps, output, channels);
      store_maxima<Byte>(taps, output, channels);
    });
  }

  static void average(const IntegerPoolJob& given) {
    const IntegerPoolJob job = given;
    const Index counted_lines = taps_within(job.vertical, job.line, job.counted_lines).size();
    for_each_window(job, [&](const RealTaps& taps, Index pixel, Byte* output) FALCONET_INLINE {
      const Index count =
          counted_lines * taps_within(job.horizontal, pixel, job.counted_pixels).size();
      const float factor = job.scale / static_cast<float>(count > 0 ? count : 1);
      const auto start = static_cast<std::uint32_t>(-job.zero_point * taps.lines * taps.pixels);
      for (Index channel = 0; channel < job.block.columns; channel += Q::byte_count) {
        const Index left = job.block.columns - channel;
        const Index real = left < Q::byte_count ? left : Q::byte_count;
        Vector sums[4] = {Vector{} + start, Vector{} + start, Vector{} + start, Vector{} + start};
        Byte bytes[Q::byte_count] = {};
        taps.for_each([&](const Byte* tap) FALCONET_INLINE {
          const Byte* source = real == Q::byte_count ? tap + channel : bytes;
          if (real != Q::byte_count) copy_bytes(tap + channel, bytes, real);
          FALCONET_UNROLL
          for (int v = 0; v < 4; ++v) sums[v] += Q::widen(source + v * Q::count);
        });
        const auto steps = [&](int v) FALCONET_INLINE { return to_floats<Q>(sums[v]) * factor; };
        store_to(bytes, Q::narrow({steps(0), steps(1), steps(2), steps(3)}, job.range));
        copy_bytes(bytes, output + channel, real);
      }
    });
  }

 private:
  using Vector = typename Q::Vector;
  using Bytes = typename Q::Bytes;

  // The part of a window that lies inside the image.
  struct RealTaps {
    template <typename Visit>
    FALCONET_INLINE void for_each(Visit visit) const {
      for (Index y = 0; y < lines; ++y) {
        for (Index x = 0; x < pixels; ++x) {
          visit(image + (first + y * line_stride + x * pixel_stride));
        }
      }
    }

    const Byte* image;
    Index first;
    Index lines;
    Index pixels;
    Index line_stride;
    Index pixel_stride;
  };

  template <typename Body>
  FALCONET_INLINE static void for_each_window(const IntegerPoolJob& job, Body body) {
    const auto& [image, line_stride, pixel_stride] = job.input;
    const Range lines = taps_inside(job.vertical, job.line);
    const Index top = window_start(job.vertical, job.line) + lines.begin * job.vertical.dilation;
    for (Index pixel = 0; pixel < job.block.rows; ++pixel) {
      const Range pixels = taps_inside(job.horizontal, pixel);
      const Index left =
          window_start(job.horizontal, pixel) + pixels.begin * job.horizontal.dilation;
      body(RealTaps{image, top * line_stride + left * pixel_stride, lines.size(), pixels.size(),
                    line_stride * job.vertical.dilation, pixel_stride * job.horizontal.dilation},
           pixel, job.output.data + pixel * job.output.stride);
    }
  }

  // The last piece overlaps the one before.
  template <typename Piece>
  FALCONET_INLINE static void store_maxima(const RealTaps& taps, Byte* output, Index channels) {
    constexpr Index width = sizeof(Piece);
    for (Index next = 0; next < channels; next += width) {
      const Index channel = next + width <= channels ? next : channels - width;
      Piece largest{};
      taps.for_each([&](const Byte* tap) FALCONET_INLINE {
        const auto bytes = load_as<Piece>(tap + channel);
        largest = bytes > largest ? bytes : largest;
      });
      store_to(output + channel, largest);
    }
  }
};

extern constinit const KernelTable integer_pools_kernels = {
    entry<kernel::integer_max_pool, IntegerPools<Microkernel>::maximum>(),
    entry<kernel::integer_average_pool, IntegerPools<Microkernel>::average>(),
};

}  // namespace falconet::cpu::FALCONET_ISA
