// Pooling, its opposite, and resizing.
#include <cstring>
#include <optional>

#include "backends/reference/compute.h"
#include "backends/reference/loops.h"
#include "backends/reference/taps.h"

namespace falconet::reference {
namespace {

template <typename T>
void pool_as(const Pool& pool, const Operands& operands) {
  const HostView& input = operands.inputs[0];
  const HostView& output = operands.outputs[0];
  for_each_index(output.shape, operands.deadline, [&](const AxisList& index) {
    T largest = range_of<T>(input.dtype).first;
    double sum = 0;
    const TapCounts taps = for_each_tap(pool.window, operands, index, [&](Index offset) {
      const T value = input.load<T>(offset);
      largest = larger(largest, value);
      sum += static_cast<double>(value);
    });
    const Index count = pool.op == PoolOp::padded_average ? taps.with_padding : taps.inside;
    if (pool.op == PoolOp::maximum) {
      output.store(dot(index, output.strides), largest);
    } else {
      output.store(dot(index, output.strides), count > 0 ? sum / static_cast<double>(count) : 0);
    }
  });
}

}  // namespace

void run(const Pool& pool, const Operands& operands) {
  visit_wide(operands.inputs[0].dtype, [&]<typename T>(T /*tag*/) { pool_as<T>(pool, operands); });
}

void run(const ArgPool& pool, const Operands& operands) {
  const HostView& input = operands.inputs[0];
  const HostView& output = operands.outputs[0];
  // With these strides, an element's offset is its place in the plane.
  const HostView places{nullptr, input.dtype, input.shape, {0, 0, input.shape[3], 1}};
  visit_wide(input.dtype, [&]<typename T>(T largest) {
    for_each_index(output.shape, operands.deadline, [&](const AxisList& index) {
      std::optional<Index> best;
      for_each_tap(pool.window, {{&places, 1}, {}, operands.deadline}, index, [&](Index place) {
        const Index width = input.shape[3];
        const T value =
            input.load<T>(dot({index[0], index[1], place / width, place % width}, input.strides));
        if (best && (std::isnan(largest) || value <= largest)) return;
        largest = value;
        best = place;
      });
      output.store(dot(index, output.strides), best.value_or(0));
    });
  });
}

void run(const OverlapAdd& overlap, const Operands& operands) {
  const HostView& input = operands.inputs[0];
  const HostView& output = operands.outputs[0];
  const Index axis = overlap.axis;
  const WindowAxis& window = overlap.window;
  visit_wide(input.dtype, [&]<typename T>(T /*tag*/) {
    for_each_index(output.shape, operands.deadline, [&](const AxisList& index) {
      const Index first = dot(with(index, axis, 0), without(input.strides, axis));
      T sum = 0;
      for (Index tap = 0; tap < window.taps; ++tap) {
        const Index start = index[axis] + window.pad_before - tap * window.dilation;
        const Index number = start / window.stride;
        if (start < 0 || start % window.stride != 0 || number >= input.shape[axis]) continue;
        sum = wrapping_add(sum, input.load<T>(first + number * input.strides[axis] +
                                              tap * input.strides[axis + 1]));
      }
      output.store(dot(index, output.strides), sum);
    });
  });
}

void run(const Resample& resample, const Operands& operands) {
  const HostView& input = operands.inputs[0];
  const HostView& output = operands.outputs[0];
  Shape taps;
  bool copies = true;
  for (const ResampleAxis& table : resample.axes) {
    taps.push_back(table.taps);
    copies &= table.weights.empty();
  }

  for_each_index(output.shape, operands.deadline, [&](const AxisList& index) {
    AxisList source = index;
    double sum = 0;
    for_each_index(taps, operands.deadline, [&](const AxisList& tap) {
      double weight = 1;
      int number = 0;
      for (const ResampleAxis& table : resample.axes) {
        const auto entry = static_cast<std::size_t>(index[table.axis] * table.taps + tap[number++]);
        source[table.axis] = table.indices[entry];
        if (!table.weights.empty()) weight *= table.weights[entry];
      }
      if (weight != 0) sum += weight * input.load<double>(dot(source, input.strides));
    });
    const Index place = dot(index, output.strides);
    if (copies) {
      std::memcpy(output.address(place), input.address(dot(source, input.strides)),
                  size_of(input.dtype));
    } else {
      output.store(place, sum);
    }
  });
}

}  // namespace falconet::reference
