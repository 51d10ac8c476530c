// Elementwise expressions, a strip of elements at a time.
#include <algorithm>
#include <array>
#include <bit>

#include "backends/reference/compute.h"
#include "backends/reference/loops.h"
#include "backends/reference/scalar_math.h"

namespace falconet::reference {
namespace {

constexpr Index strip_length = 128;

// Each entry holds the bits of its instruction's wide type.
using Strip = std::array<std::uint64_t, strip_length>;

template <typename Stored>
std::uint64_t widened(Stored value) {
  return std::bit_cast<std::uint64_t>(cast_element<Wide<Stored>>(value));
}

// A run of one operand's elements.
struct Run {
  std::byte* first;
  Index byte_stride;
};

void load(DType dtype, Run run, std::span<std::uint64_t> strip) {
  visit_element(dtype, [&]<typename Stored>(Stored /*tag*/) {
    Index position = 0;
    for (std::uint64_t& entry : strip) {
      entry = widened(read_unaligned<Stored>(run.first + position++ * run.byte_stride));
    }
  });
}

void store(DType dtype, std::span<const std::uint64_t> strip, Run run) {
  visit_element(dtype, [&]<typename Stored>(Stored /*tag*/) {
    Index position = 0;
    for (const std::uint64_t entry : strip) {
      const auto value = cast_element<Stored>(std::bit_cast<Wide<Stored>>(entry));
      std::memcpy(run.first + position++ * run.byte_stride, &value, sizeof(value));
    }
  });
}

// Casts entries of `from`'s wide type to `to`, which also rounds or wraps them to its precision.
void cast(DType from, DType to, std::span<std::uint64_t> strip) {
  visit_wide(from, [&]<typename Source>(Source /*tag*/) {
    visit_element(to, [&]<typename Target>(Target /*tag*/) {
      for (std::uint64_t& entry : strip) {
        entry = widened(cast_element<Target>(std::bit_cast<Source>(entry)));
      }
    });
  });
}

void saturate(DType from, DType to, const Strip& source, std::span<std::uint64_t> result) {
  visit_wide(from, [&]<typename Source>(Source /*tag*/) {
    visit_wide(to, [&]<typename Target>(Target /*tag*/) {
      if constexpr (std::is_integral_v<Target>) {
        const auto [lowest, highest] = range_of<Target>(to);
        for (std::size_t i = 0; i < result.size(); ++i) {
          const auto nearest = saturate_element<Target>(std::bit_cast<Source>(source[i]));
          result[i] = std::bit_cast<std::uint64_t>(std::clamp(nearest, lowest, highest));
        }
      }
    });
  });
}

// Applies `op` to arguments of type `from`, and rounds or wraps the result to `to`.
void calculate(Op op, DType from, DType to, const std::array<const std::uint64_t*, 3>& arguments,
               std::span<std::uint64_t> result) {
  visit_wide(from, [&]<typename T>(T /*tag*/) {
    for (std::size_t i = 0; i < result.size(); ++i) {
      const T x = std::bit_cast<T>(arguments[0][i]);
      const T y = std::bit_cast<T>(arguments[1][i]);
      const T z = std::bit_cast<T>(arguments[2][i]);
      result[i] = std::bit_cast<std::uint64_t>(op == Op::cast ? x : apply(op, x, y, z));
    }
  });
  cast(from, to, result);
}

void operate(const Expression& expression, const Instruction& instruction,
             std::span<const Strip> strips, std::span<std::uint64_t> result) {
  const Op op = instruction.op;
  const auto argument = [&](std::size_t number) -> const Strip& {
    return strips[instruction.arguments.at(number < argument_count(op) ? number : 0)];
  };
  const Strip& a = argument(0);
  const Strip& b = argument(1);
  const Strip& c = argument(2);
  if (op == Op::select) {
    for (std::size_t i = 0; i < result.size(); ++i) result[i] = a[i] != 0 ? b[i] : c[i];
    return;
  }
  const DType dtype = expression[instruction.arguments[0]].dtype;
  if (op == Op::bit_not && dtype == DType::boolean) {
    for (std::size_t i = 0; i < result.size(); ++i) result[i] = a[i] ^ 1U;
    return;
  }
  if (divides_integers(instruction) &&
      std::count(b.begin(), b.begin() + std::ssize(result), 0) > 0) {
    fail(ErrorCode::invalid_argument, "an integer is divided by zero");
  }
  if (op == Op::saturate) {
    saturate(dtype, instruction.dtype, a, result);
  } else if (op == Op::scale_shift) {
    calculate(Op::multiply, dtype, dtype, {a.data(), b.data(), b.data()}, result);
    calculate(Op::add, dtype, dtype, {result.data(), c.data(), c.data()}, result);
  } else {
    calculate(op, dtype, instruction.dtype, {a.data(), b.data(), c.data()}, result);
  }
}

}  // namespace

void run(const Map& map, const Operands& operands) {
  const Expression& expression = map.expression;
  const HostView& output = operands.outputs[0];
  ensure(expression.size() <= max_instructions && operands.inputs.size() < max_instructions,
         "an expression is within its limit");

  // Nothing is allocated, because the CPU back end runs its rare types here.
  std::array<Strides, max_instructions> strides = {output.strides};
  std::transform(operands.inputs.begin(), operands.inputs.end(), strides.begin() + 1,
                 [](const HostView& input) { return input.strides; });
  const Shape extents =
      merge_axes(output.shape, std::span(strides).first(operands.inputs.size() + 1));
  const int last = extents.rank() - 1;
  const Shape strip_counts = with(extents, last, divide_up(extents[last], strip_length));

  std::array<Strip, max_instructions> strips;
  for_each_index(strip_counts, operands.deadline, [&](const AxisList& strip_index) {
    const AxisList index = with(strip_index, last, strip_index[last] * strip_length);
    const auto length =
        static_cast<std::size_t>(std::min(strip_length, extents[last] - index[last]));
    const auto run_of = [&](const HostView& view, const Strides& steps) {
      return Run{view.address(dot(index, steps)),
                 steps[last] * static_cast<Index>(size_of(view.dtype))};
    };
    std::span<std::uint64_t> result;
    for (std::size_t number = 0; number < expression.size(); ++number) {
      const Instruction& instruction = expression[number];
      result = std::span(strips[number]).first(length);
      if (instruction.op == Op::operand) {
        const std::size_t input = instruction.arguments[0];
        load(instruction.dtype, run_of(operands.inputs[input], strides[input + 1]), result);
      } else if (instruction.op == Op::constant) {
        std::fill(result.begin(), result.end(), widened(instruction.constant));
      } else {
        operate(expression, instruction, strips, result);
      }
    }
    store(output.dtype, result, run_of(output, strides[0]));
  });
}

}  // namespace falconet::reference
