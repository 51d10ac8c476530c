#include "backends/cpu/integers/requantization.h"

#include <algorithm>
#include <cstring>

namespace falconet::cpu {
namespace {

PackedPtr pack_weight_zero_points(const StepContext& context) {
  const ValueIds& inputs = context.step.inputs;
  const bool are_unsigned = context.program.dtype(inputs[integer_input::weights]) == DType::u8;
  const auto pack = [&](const HostView& elements) {
    std::vector numbers = elements.to_vector<int>();
    for (int& number : numbers) number -= are_unsigned ? sign_shift : 0;
    numbers.push_back(static_cast<int>(std::ssize(numbers) - std::ranges::count(numbers, 0)));
    Memory memory(numbers.size() * sizeof(int));
    std::ranges::copy(numbers, memory.as<int>());
    return memory;
  };
  return context.compile.constants.packed(
      context.program.constant(inputs[integer_input::weight_zero_points]), PackedAs::operand,
      are_unsigned ? "shifted ints" : "ints", context.compile.evaluator, pack);
}

void sum_weights(const HostView& weights, std::byte* packed) {
  auto* sums = reinterpret_cast<Index*>(packed);
  const auto& [shape, strides] = std::pair(weights.shape, weights.strides);
  const SignedWeights read(weights);
  Index largest = 0;
  int largest_weight = 0;
  for (Index column = 0; column < shape[0]; ++column) {
    Index sum = 0;
    Index positives = 0;
    for (Index tap = 0; tap < shape[2] * shape[3]; ++tap) {
      const Index first =
          column * strides[0] + tap / shape[3] * strides[2] + tap % shape[3] * strides[3];
      for (Index input = 0; input < shape[1]; ++input) {
        const int weight = read(first + input * strides[1]);
        sum += weight;
        positives += std::max(weight, 0);
        largest_weight = std::max(largest_weight, std::abs(weight));
      }
    }
    sums[column] = sum;
    largest = std::max({largest, positives, positives - sum});
  }
  sums[shape[0]] = largest;
  sums[shape[0] + 1] = largest_weight;
}

}  // namespace

RequantizationPlan::RequantizationPlan(const Convolution& convolution, DType input_type,
                                       const StepContext& context)
    : attributes_(*integer_epilogue_of(context.step.primitive)),
      input_type_(input_type),
      operands_(convolution.epilogue_operands),
      zero_point_(context.input(integer_input::zero_point)),
      scales_(context.input(integer_input::scale)),
      biases_(context.input(integer_input::bias)),
      columns_(context.program.type(context.step.inputs[integer_input::scale]).count()),
      zero_points_(pack_weight_zero_points(context)),
      sums_(context, convolution.filter, "sums", (columns_ + 2) * Index{sizeof(Index)},
            sum_weights),
      depth_(convolution.taps() * convolution.group_inputs),
      padded_columns_(round_up(columns_, max_lanes) + column_padding),
      range_(attributes_.rounding) {
  if (attributes_.combine) combine_.emplace(*attributes_.combine);
  if (zero_point_.constant() && scales_.constant() && biases_.constant()) {
    fixed_columns_ = Memory(columns_bytes());
    fill(columns_in(fixed_columns_.data()), *zero_point_.constant<float>(),
         scales_.constant<float>(), biases_.constant<float>());
  }
}

Index RequantizationPlan::largest_weight() const {
  return sums_.packed<Index>()[columns_ + 1];
}

Index RequantizationPlan::most_sum() const {
  return sums_.packed<Index>()[columns_] * largest_byte;
}

void RequantizationPlan::claim_scratch(ScratchSize& scratch) {
  if (fixed_columns_.size() == 0) scratch_offset_ = append_to(scratch.shared, columns_bytes());
}

void RequantizationPlan::prepare(const RunContext& context) const {
  if (fixed_columns_.size() > 0) return;
  fill(columns(context), *zero_point_.data<float>(context), scales_.data<float>(context),
       biases_.data<float>(context));
}

void RequantizationPlan::pad(const RunContext& context, std::byte* inputs, Index count) const {
  const Byte byte = zero_point(context);
  if (input_type_ == DType::i16) {
    std::array<std::int16_t, 16> run{};
    run.fill(byte);
    auto* words = reinterpret_cast<std::int16_t*>(inputs);
    for (; count >= std::ssize(run); count -= std::ssize(run), words += run.size()) {
      std::memcpy(words, run.data(), sizeof(run));
    }
    std::fill_n(words, count, byte);
  } else {
    std::memset(inputs, input_type_ == DType::i8 ? byte ^ sign_shift : byte,
                static_cast<std::size_t>(count));
  }
}

Requantization RequantizationPlan::fused(const RunContext& context, const Position& at) const {
  const Columns all = columns(context);
  const ImageOperand& output = operands_.front();
  Requantization epilogue{
      .type = is_byte(output.operand.dtype) ? DType::u8 : output.operand.dtype,
      .output = {output.address(context, at), output.line_stride, output.pixel_stride},
      .initial_sums = all.initial_sums + at.channel,
      .row_sum_factors = all.factors + at.channel,
      .scales = all.scales + at.channel,
      .biases = all.biases + at.channel,
      .range = range_,
      .table = attributes_.lookup.table.empty() ? nullptr : attributes_.lookup.table.data()};
  if (combine_) {
    epilogue.combine = &*combine_;
    epilogue.residual = operands_[1].image<const Byte>(context, at);
  }
  return epilogue;
}

std::size_t RequantizationPlan::columns_bytes() const {
  return TensorType{DType::i32, {4, padded_columns_}}.bytes();
}

RequantizationPlan::Columns RequantizationPlan::columns_in(std::byte* memory) const {
  auto* integers = reinterpret_cast<std::int32_t*>(memory);
  auto* floats = reinterpret_cast<float*>(integers + 2 * padded_columns_);
  return {integers, integers + padded_columns_, floats, floats + padded_columns_};
}

RequantizationPlan::Columns RequantizationPlan::columns(const RunContext& context) const {
  return columns_in(fixed_columns_.size() > 0 ? fixed_columns_.data()
                                              : context.shared_scratch + scratch_offset_);
}

// sum((x - z) * (w - y)) = sum(x * w) - y * sum(x) - z * sum(w - y).
void RequantizationPlan::fill(const Columns& columns, float zero_point, const float* scales,
                              const float* biases) const {
  std::memset(columns.initial_sums, 0, columns_bytes());
  const Index input_zero =
      static_cast<Index>(zero_point) - (input_type_ == DType::i8 ? sign_shift : 0);
  const auto* sums = sums_.packed<Index>();
  const int* weight_zeros = weight_zero_points().data();
  for (Index column = 0; column < columns_; ++column) {
    const int weight_zero = weight_zeros[column];
    columns.initial_sums[column] =
        static_cast<std::int32_t>(input_zero * (weight_zero * depth_ - sums[column]));
    columns.factors[column] = -weight_zero;
    columns.scales[column] = scales[column * scales_.strides[0]];
    columns.biases[column] = biases[column * biases_.strides[0]];
  }
}

}  // namespace falconet::cpu
