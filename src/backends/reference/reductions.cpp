// The primitives that combine the elements along some axes.
#include <cmath>
#include <vector>

#include "backends/reference/compute.h"
#include "backends/reference/loops.h"

namespace falconet::reference {
namespace {

template <typename T>
T identity_of(ReduceOp op, DType dtype) {
  switch (op) {
    case ReduceOp::sum:
    case ReduceOp::mean: return 0;
    case ReduceOp::product: return 1;
    case ReduceOp::minimum:
    case ReduceOp::arg_minimum: return range_of<T>(dtype).second;
    case ReduceOp::maximum:
    case ReduceOp::arg_maximum: break;
  }
  return range_of<T>(dtype).first;
}

template <typename T>
T combine(ReduceOp op, T a, T b) {
  switch (op) {
    case ReduceOp::sum:
    case ReduceOp::mean: return wrapping_add(a, b);
    case ReduceOp::product: return wrapping_multiply(a, b);
    case ReduceOp::minimum:
    case ReduceOp::arg_minimum: return smaller(a, b);
    case ReduceOp::maximum:
    case ReduceOp::arg_maximum: break;
  }
  return larger(a, b);
}

template <typename T>
void reduce_as(const Reduce& reduce, const Operands& operands) {
  const HostView& input = operands.inputs[0];
  const HostView& output = operands.outputs[0];
  const Shape extents = permuted(input.shape, reduce.axes);
  const Strides strides = permuted(input.strides, reduce.axes);
  const Index count = element_count(extents);

  for_each_index(output.shape, operands.deadline, [&](const AxisList& index) {
    const Index first = dot(index, input.strides);
    T result = identity_of<T>(reduce.op, input.dtype);
    Index last_change = 0;
    for_each_index(extents, operands.deadline, [&](const AxisList& inner) {
      const T next = combine(reduce.op, result, input.load<T>(first + dot(inner, strides)));
      if (next != result && !std::isnan(result)) last_change = inner[0];
      result = next;
    });
    const Index place = dot(index, output.strides);
    if (reduce.op == ReduceOp::arg_minimum || reduce.op == ReduceOp::arg_maximum) {
      output.store(place, last_change);
    } else if (reduce.op == ReduceOp::mean && (count > 0 || is_float(input.dtype))) {
      output.store(place, result / static_cast<T>(count));
    } else {
      output.store(place, result);
    }
  });
}

// Replaces each line along `axis` with what `transform` makes of it.
template <typename Transform>
void transform_lines(const Operands& operands, Index axis, Transform transform) {
  const HostView& input = operands.inputs[0];
  const HostView& output = operands.outputs[0];
  for_each_index(with(input.shape, axis, 1), operands.deadline, [&](const AxisList& index) {
    const HostView source{input.address(dot(index, input.strides)),
                          input.dtype,
                          {input.shape[axis]},
                          {input.strides[axis]}};
    std::vector<double> line = source.to_vector<double>();
    transform(line);
    Index place = dot(index, output.strides);
    for (const double value : line) {
      output.store(place, value);
      place += output.strides[axis];
    }
  });
}

}  // namespace

void run(const Reduce& reduce, const Operands& operands) {
  visit_wide(operands.inputs[0].dtype,
             [&]<typename T>(T /*tag*/) { reduce_as<T>(reduce, operands); });
}

void run(const Softmax& softmax, const Operands& operands) {
  transform_lines(operands, softmax.axis, [](std::vector<double>& line) {
    double largest = line.front();
    for (const double value : line) largest = larger(largest, value);
    double sum = 0;
    for (double& value : line) {
      value = std::exp(value - largest);
      sum += value;
    }
    for (double& value : line) value /= sum;
  });
}

void run(const Normalize& normalize, const Operands& operands) {
  const std::vector scale = operands.inputs[1].to_vector<double>();
  const std::vector bias = operands.inputs[2].to_vector<double>();
  const auto length = static_cast<double>(scale.size());
  transform_lines(operands, operands.inputs[0].shape.rank() - 1, [&](std::vector<double>& line) {
    double mean = 0;
    if (normalize.centered) {
      for (const double value : line) mean += value / length;
    }
    double variance = 0;
    for (const double value : line) variance += (value - mean) * (value - mean) / length;
    const double deviation = std::sqrt(variance + normalize.epsilon);
    for (std::size_t i = 0; i < line.size(); ++i) {
      line[i] = (line[i] - mean) / deviation * scale[i] + bias[i];
    }
  });
}

}  // namespace falconet::reference
