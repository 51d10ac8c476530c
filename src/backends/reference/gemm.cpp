// Convolutions and matmuls.
#include <algorithm>
#include <optional>
#include <vector>

#include "backends/reference/compute.h"
#include "backends/reference/loops.h"
#include "core/memory.h"
#include "ir/checked_index.h"

namespace falconet::reference {
namespace {

void apply_epilogue(const Expression& epilogue, const Operands& operands) {
  if (epilogue.empty()) return;
  std::vector<HostView> inputs = {operands.outputs[0]};
  inputs.insert(inputs.end(), operands.inputs.begin() + gemm_input_count, operands.inputs.end());
  run(Map{epilogue}, {inputs, operands.outputs, operands.deadline});
}

// The input position that a tap of an output position reads, if it reads one.
std::optional<Index> tap_source(const Conv& conv, std::size_t axis, Index output, Index tap,
                                Index input_size) {
  const WindowAxis& window = conv.window.at(axis);
  Index input = output * window.stride + tap * window.dilation - window.pad_before;
  if (conv.transposed) {
    const Index upsampled = output + window.pad_before - tap * window.dilation;
    if (upsampled % window.stride != 0) return std::nullopt;
    input = upsampled / window.stride;
  }
  return input >= 0 && input < input_size ? std::optional(input) : std::nullopt;
}

// A tensor's elements in a wide type, with their dense strides.
template <typename T>
struct WideTensor {
  explicit WideTensor(const HostView& view)
      : elements(view.to_vector<T>()), strides(dense_strides(view.shape)) {}

  const T* at(const AxisList& index) const { return elements.data() + dot(index, strides); }

  std::vector<T> elements;
  Strides strides;
};

template <typename T>
T add_products(T sum, const T* a, Index a_stride, const T* b, Index b_stride, Index count) {
  for (Index i = 0; i < count; ++i) {
    sum = wrapping_add(sum, wrapping_multiply(a[i * a_stride], b[i * b_stride]));
  }
  return sum;
}

template <typename T>
void convolve(const Conv& conv, const Operands& operands) {
  const Shape& input_shape = operands.inputs[0].shape;
  const WideTensor<T> input(operands.inputs[0]);
  const WideTensor<T> weights(operands.inputs[1]);
  const WideTensor<T> bias(operands.inputs[2]);
  const HostView& output = operands.outputs[0];
  const Index group_inputs = input_shape[1] / conv.groups;
  const Index group_outputs = output.shape[1] / conv.groups;

  for_each_index(output.shape, operands.deadline, [&](const AxisList& index) {
    const Index channel = index[1];
    const T* group = input.at({index[0], channel / group_outputs * group_inputs});
    const T* filter = weights.at({channel});
    T sum = *bias.at({channel});
    for (Index tap_y = 0; tap_y < conv.window[0].taps; ++tap_y) {
      const std::optional y = tap_source(conv, 0, index[2], tap_y, input_shape[2]);
      for (Index tap_x = 0; y && tap_x < conv.window[1].taps; ++tap_x) {
        const std::optional x = tap_source(conv, 1, index[3], tap_x, input_shape[3]);
        if (!x) continue;
        sum = add_products(sum, group + *y * input.strides[2] + *x, input.strides[1],
                           filter + tap_y * weights.strides[2] + tap_x, weights.strides[1],
                           group_inputs);
      }
    }
    output.store(dot(index, output.strides), sum);
  });
}

HostView transposed(const HostView& matrix) {
  const Axes order = {1, 0};
  return {matrix.data, matrix.dtype, permuted(matrix.shape, order),
          permuted(matrix.strides, order)};
}

template <typename T>
void multiply_matrices(const Operands& operands) {
  const WideTensor<T> left(operands.inputs[0]);
  const WideTensor<T> right(operands.inputs[1]);
  const WideTensor<T> bias(operands.inputs[2]);
  const HostView& output = operands.outputs[0];
  const int last = output.shape.rank() - 1;
  const Index depth = operands.inputs[0].shape[last];

  for_each_index(output.shape, operands.deadline, [&](const AxisList& index) {
    const T* column = right.at(sublist(index, 0, right.strides.rank() - 2)) + index[last];
    const T sum = add_products(*bias.at({index[last]}), left.at(without(index, last)), 1, column,
                               output.shape[last], depth);
    output.store(dot(index, output.strides), sum);
  });
}

// Rounds each block of a row to whole steps, 127 of which make its largest magnitude. A NaN or an
// infinity makes the whole block NaN.
void round_blocks_to_int8(std::span<float> row, std::size_t block) {
  constexpr float most_steps = 127;
  for (std::size_t first = 0; first < row.size(); first += block) {
    const std::span values = row.subspan(first, std::min(block, row.size() - first));
    float largest = 0;
    for (const float x : values)
      largest = std::isfinite(x) ? std::max(largest, std::abs(x)) : x * 0;
    const float factor = most_steps / largest;
    for (float& x : values) {
      x = std::isinf(factor) ? 0 : std::nearbyint(x * factor) * (largest / most_steps);
    }
  }
}

}  // namespace

void run(const Conv& conv, const Operands& operands) {
  visit_wide(operands.inputs[0].dtype, [&]<typename T>(T /*tag*/) { convolve<T>(conv, operands); });
  apply_epilogue(conv.epilogue, operands);
}

void run(const MatMul& matmul, const Operands& operands) {
  visit_wide(operands.inputs[0].dtype,
             [&]<typename T>(T /*tag*/) { multiply_matrices<T>(operands); });
  apply_epilogue(matmul.epilogue, operands);
}

void run(const BlockMatMul& matmul, const Operands& operands) {
  const std::span given = operands.inputs;
  const TensorType type{DType::f32, {given[1].shape[0], given[0].shape.back()}};
  const Memory weights(type.bytes());
  const HostView rows = HostView::dense(weights.data(), type);
  const std::array blocks = {given[1], given[block_input::scales], given[block_input::zero_points]};
  run(matmul.format, {blocks, {&rows, 1}, operands.deadline});

  std::vector inputs = {given[0], transposed(rows), given[2]};
  std::vector<float> rounded;
  if (matmul.format.allows_int8) {
    rounded = given[0].to_vector<float>();
    const auto depth = static_cast<std::size_t>(type.shape[1]);
    for (std::size_t first = 0; first < rounded.size(); first += depth) {
      round_blocks_to_int8({&rounded[first], depth}, static_cast<std::size_t>(matmul.format.block));
    }
    inputs[0] = HostView::dense(rounded.data(), given[0].type());
  }
  inputs.insert(inputs.end(), given.begin() + block_input::zero_points + 1, given.end());
  run(MatMul{matmul.epilogue}, {inputs, operands.outputs, operands.deadline});
}

void run(const GroupedMatMul& matmul, const Operands& operands) {
  const std::span given = operands.inputs;
  const Index columns = operands.outputs[0].shape[1];
  const std::vector groups = given.back().to_vector<Index>();
  for (auto first = groups.begin(), end = first; first != groups.end(); first = end) {
    end = std::find_if(first, groups.end(), [&](Index group) { return group != *first; });
    const Index group = checked_index(*first, given[1].shape[0] / columns);
    std::vector inputs = {given[0].part(0, first - groups.begin(), end - first)};
    for (const HostView& parameters : given.subspan(1, given.size() - 2)) {
      inputs.push_back(parameters.part(0, group * columns, columns));
    }
    if (!matmul.format) inputs[1] = transposed(inputs[1]);
    const HostView output = operands.outputs[0].part(0, first - groups.begin(), end - first);
    compute(matmul.format ? Primitive(BlockMatMul{*matmul.format}) : MatMul{},
            {inputs, {&output, 1}, operands.deadline});
  }
}

}  // namespace falconet::reference
