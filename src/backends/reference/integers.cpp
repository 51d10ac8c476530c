// The primitives of quantized models.
#include <vector>

#include "backends/reference/compute.h"
#include "backends/reference/loops.h"
#include "backends/reference/taps.h"

namespace falconet::reference {
namespace {

// The product of two floats is exact in double, so this rounds once and cannot be fused.
float rounded_product(float a, float b) {
  const volatile auto product = static_cast<float>(double{a} * double{b});
  return product;
}

template <typename T>
T element_at(const HostView& view, const AxisList& index) {
  return view.load<T>(dot(index, view.strides));
}

// Stores what `compute` gives for each index of the output.
template <typename Compute>
void fill_output(const Operands& operands, Compute compute) {
  const HostView& output = operands.outputs[0];
  for_each_index(output.shape, operands.deadline, [&](const AxisList& index) {
    output.store(dot(index, output.strides), compute(index));
  });
}

std::uint8_t combined(const CombineBytes& combine, int a, int b) {
  const auto [first, second] = combine.scales;
  if (combine.op == Op::multiply) {
    const int product = (a - combine.zero_points[0]) * (b - combine.zero_points[1]);
    return combine.rounding(static_cast<float>(product) * (first * second));
  }
  return combine.rounding(rounded_product(static_cast<float>(a), first) +
                          rounded_product(static_cast<float>(b), second) + combine.shift());
}

// Dense int32 elements.
struct Integers {
  explicit Integers(const Shape& shape)
      : elements(static_cast<std::size_t>(element_count(shape))),
        view(HostView::dense(elements.data(), {DType::i32, shape})) {}

  std::vector<std::int32_t> elements;
  HostView view;
};

// `zero_points` is a scalar, or a vector along `axis`.
Integers centered(const HostView& bytes, const HostView& zero_points, Index axis,
                  const Deadline& deadline) {
  Integers result(bytes.shape);
  fill_output({{}, {&result.view, 1}, deadline}, [&](const AxisList& index) {
    const Index offset = zero_points.shape.empty() ? 0 : index[axis] * zero_points.strides[0];
    return element_at<int>(bytes, index) - zero_points.load<int>(offset);
  });
  return result;
}

// `weight_axis` and `output_axis` are where the output channels lie.
void multiply_integers(const Primitive& gemm, const IntegerEpilogue& epilogue, Index weight_axis,
                       Index output_axis, const Operands& operands) {
  namespace number = integer_input;
  const std::span inputs = operands.inputs;
  const HostView& output = operands.outputs[0];
  const Integers x = centered(inputs[number::x], inputs[number::zero_point], 0, operands.deadline);
  const Integers weights = centered(inputs[number::weights], inputs[number::weight_zero_points],
                                    weight_axis, operands.deadline);
  const Integers no_bias({output.shape[output_axis]});
  const Integers sums(output.shape);
  compute(gemm,
          {std::array{x.view, weights.view, no_bias.view}, {&sums.view, 1}, operands.deadline});

  fill_output(operands, [&](const AxisList& index) -> double {
    if (output.dtype == DType::i32) return element_at<double>(sums.view, index);
    const AxisList channel = {index[output_axis]};
    const float real = rounded_product(element_at<float>(sums.view, index),
                                       element_at<float>(inputs[number::scale], channel)) +
                       element_at<float>(inputs[number::bias], channel);
    if (output.dtype == DType::f32) return real;
    std::uint8_t byte = epilogue.rounding(real);
    if (!epilogue.lookup.table.empty()) byte = epilogue.lookup.table[byte];
    if (!epilogue.combine) return byte;
    return combined(*epilogue.combine, byte, element_at<int>(inputs[number::residual], index));
  });
}

}  // namespace

void run(const ChooseQuantization& /*choice*/, const Operands& operands) {
  const HostView& x = operands.inputs[0];
  float lowest = 0;
  float highest = 0;
  for (Index i = 0, count = x.count(); i < count; ++i) {
    const auto element = x.load<float>(offset_at(i, x.shape, x.strides));
    if (element < lowest || std::isnan(element)) lowest = element;
    if (element > highest || std::isnan(element)) highest = element;
  }
  const HostView& output = operands.outputs[0];
  const auto [scale, zero_point] = ChooseQuantization::for_range(lowest, highest);
  output.store(0, scale);
  output.store(output.strides[0], zero_point);
}

void run(const Quantize& quantize, const Operands& operands) {
  const auto scale = operands.inputs[1].load<float>(0);
  const Rounding rounding{operands.inputs[2].load<int>(0), quantize.lowest, quantize.highest};
  fill_output(operands, [&](const AxisList& index) {
    return rounding(element_at<float>(operands.inputs[0], index) / scale);
  });
}

void run(const Lookup& lookup, const Operands& operands) {
  fill_output(operands, [&](const AxisList& index) {
    return lookup.table[element_at<std::uint8_t>(operands.inputs[0], index)];
  });
}

void run(const CombineBytes& combine, const Operands& operands) {
  fill_output(operands, [&](const AxisList& index) {
    return combined(combine, element_at<int>(operands.inputs[0], index),
                    element_at<int>(operands.inputs[1], index));
  });
}

void run(const IntegerConv& conv, const Operands& operands) {
  multiply_integers(*convolution_of(conv), conv.epilogue, 0, 1, operands);
}

void run(const IntegerMatMul& matmul, const Operands& operands) {
  multiply_integers(MatMul{}, matmul.epilogue, 1, operands.outputs[0].shape.rank() - 1, operands);
}

void run(const IntegerAverage& average, const Operands& operands) {
  const HostView& input = operands.inputs[0];
  fill_output(operands, [&](const AxisList& index) {
    std::int64_t sum = 0;
    const TapCounts taps = for_each_tap(average.window, operands, index, [&](Index offset) {
      sum += input.load<int>(offset) - average.zero_point;
    });
    const Index count = average.counts_padding ? taps.with_padding : taps.inside;
    const float factor = average.scale / static_cast<float>(std::max<Index>(count, 1));
    return average.rounding(static_cast<float>(static_cast<std::int32_t>(sum)) * factor);
  });
}

void run(const IntegerResample& resample, const Operands& operands) {
  const auto blend = [](const ResampleAxis& table, AxisList index, const auto& value_at) {
    const auto first = static_cast<std::size_t>(index[table.axis] * table.taps);
    float sum = 0;
    for (std::size_t tap = first; tap < first + table.taps; ++tap) {
      index[table.axis] = table.indices[tap];
      sum += rounded_product(table.weights[tap], value_at(index));
    }
    return sum;
  };
  const auto along_first = [&](const AxisList& index) {
    return blend(resample.axes.front(), index, [&](const AxisList& source) {
      return static_cast<float>(element_at<int>(operands.inputs[0], source) - resample.zero_point);
    });
  };
  fill_output(operands, [&](const AxisList& index) {
    return resample.rounding(resample.axes.size() == 1
                                 ? along_first(index)
                                 : blend(resample.axes.back(), index, along_first));
  });
}

void run(const DequantizeBlocks& blocks, const Operands& operands) {
  const HostView& bytes = operands.inputs[0];
  const Index per_byte = 8 / blocks.bits;
  fill_output(operands, [&](const AxisList& index) {
    int field = element_at<int>(bytes, {index[0], index[1] / per_byte});
    if (per_byte > 1) {
      field = field >> (index[1] % per_byte * blocks.bits) & ((1 << blocks.bits) - 1);
    }
    const AxisList block = {index[0], index[1] / blocks.block};
    const float level = blocks.codebook != nullptr
                            ? blocks.codebook->at(static_cast<std::size_t>(field))
                            : static_cast<float>(field);
    return (level - element_at<float>(operands.inputs[2], block)) *
           element_at<float>(operands.inputs[1], block);
  });
}

}  // namespace falconet::reference
