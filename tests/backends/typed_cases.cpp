// Cases in integers, bools and float64, and for the primitives that follow indices or find them.
#include <limits>

#include "backends/kernel_cases.h"
#include "core/fail.h"
#include "ir/idioms.h"

namespace falconet::testing {
namespace {

constexpr float no_number = std::numeric_limits<float>::quiet_NaN();
constexpr float unbounded = std::numeric_limits<float>::infinity();

constexpr std::array wide_types = {DType::f32, DType::f64, DType::i32, DType::i64};

Value random_of(Sketch& b, DType dtype, const Shape& shape, float lowest = -100,
                float highest = 100) {
  return b.cast(b.random_input(shape, lowest, highest), dtype);
}

// An input, where `random_integers` gives a constant.
Value indices_into(Sketch& b, Index extent, const Shape& shape, DType dtype = DType::i64) {
  return random_of(b, dtype, shape, -static_cast<float>(extent), static_cast<float>(extent));
}

void add_integer_maps(Cases& cases, DType dtype) {
  using enum Op;
  for (const Op op :
       {negate,     absolute,    sign,  bit_not, add,        subtract, multiply, divide,
        modulo,     remainder,   power, minimum, maximum,    bit_and,  bit_or,   bit_xor,
        shift_left, shift_right, equal, less,    less_equal, clamp}) {
    cases.push_back({message("operation {} on {}", static_cast<int>(op), dtype), "typed",
                     [=](Sketch& b) {
                       const Value x = random_of(b, dtype, {3, 1, 77}, -3e9, 3e9);
                       const Value y = b.map(bit_or, {random_of(b, dtype, {5, 77}, -9, 70), 1});
                       if (op == clamp) return b.clamp(x, y, 50);
                       return argument_count(op) == 1 ? b.map(op, {x}) : b.map(op, {x, y});
                     },
                     0});
  }
  cases.push_back({message("the lowest {} over minus one", dtype), "typed",
                   [=](Sketch& b) {
                     const Value lowest = b.cast(b.input_of({-1e30F, 7}), dtype);
                     return b.add(b.divide(lowest, -1), b.map(modulo, {lowest, -1}));
                   },
                   0});
}

void add_typed_maps(Cases& cases) {
  for (const DType dtype : {DType::i8, DType::u8, DType::i32, DType::u32, DType::i64})
    add_integer_maps(cases, dtype);
  const auto reals = [](Sketch& b) {
    const Value special =
        b.input_of({0, -0.0F, 0.5, 1, -1, 720, -720, 1e9, unbounded, -unbounded, no_number});
    return b.cast(b.concat({special, b.random_input({30}, -8, 8)}, 0), DType::f64);
  };
  for (auto number = static_cast<int>(Op::negate); number <= static_cast<int>(Op::less_equal);
       ++number) {
    const auto op = static_cast<Op>(number);
    if (op == Op::bit_not || (op >= Op::bit_and && op <= Op::shift_right)) continue;
    cases.push_back({message("operation {} on float64", number), "typed",
                     [=](Sketch& b) {
                       const Value x = reals(b);
                       return argument_count(op) == 1 ? b.map(op, {x})
                                                      : b.map(op, {x, reverse(b, x, 0)});
                     },
                     1e-14});
  }
  for (const DType from : {DType::f64, DType::i32, DType::i64}) {
    for (const DType to : {DType::f16, DType::bf16, DType::f32, DType::f64, DType::u8, DType::i16,
                           DType::i32, DType::i64, DType::boolean}) {
      cases.push_back(
          {message("{} to {}", from, to), "",
           [=](Sketch& b) { return b.round_to(b.cast(b.multiply(reals(b), 1234.5678), from), to); },
           0});
    }
  }
  cases.push_back({"a float64 just past a tie of float16", "typed",
                   [](Sketch& b) {
                     return b.round_to(b.add(b.cast(b.input_of({2049, -2051}), DType::f64), 1e-9),
                                       DType::f16);
                   },
                   0});
  cases.push_back({"transposed, broadcast and long operands", "typed",
                   [](Sketch& b) {
                     const Value x = transpose(b, random_of(b, DType::i64, {1501, 3}));
                     return b.subtract(b.multiply(x, random_of(b, DType::i64, {3, 1})),
                                       random_of(b, DType::i64, {1501}));
                   },
                   0});
}

void add_typed_reductions(Cases& cases) {
  using enum ReduceOp;
  for (const DType dtype : {DType::f32, DType::f64, DType::u8, DType::i32, DType::i64}) {
    for (const ReduceOp op : {sum, mean, product, minimum, maximum, arg_minimum, arg_maximum}) {
      const auto add = [&](const char* kernel, const Shape& shape, Index axis, Index step = 1) {
        cases.push_back(
            {message("reduction {} of {} {} along {}", static_cast<int>(op), dtype, shape, axis),
             kernel, [=](Sketch& b) {
               const Value x =
                   op == product ? random_of(b, dtype, shape, 1, 1.1F)
                                 : b.cast(b.map(Op::round, {b.random_input(shape, 0, 40)}), dtype);
               return b.reduce(step < 0 ? reverse(b, x, axis) : x, op, {axis});
             }});
      };
      for (const Index length : {3, 37, 301}) add("across", {5, length}, 1);
      add("across", {5, 37}, 1, -1);
      add("down", {2, 5, 1061}, 1);
    }
  }
  for (const Index axis : {0, 1}) {
    cases.push_back(
        {"the first NaN is the largest and the smallest", "", [=](Sketch& b) {
           const Value x = b.reshape(
               tile(b, b.input_of({1, 3, 3, no_number, 0, no_number, 2}), 0, 51), {17, 21});
           return b.add(b.reduce(x, arg_maximum, {axis}), b.reduce(x, arg_minimum, {axis}));
         }});
    for (const DType dtype : wide_types) {
      for (const Combine combine : {Combine::add, Combine::multiply}) {
        cases.push_back(
            {message("running totals of {} along {}", dtype, axis), axis == 0 ? "down" : "across",
             [=](Sketch& b) {
               const Value x =
                   random_of(b, dtype, {axis == 0 ? 5 : 3, axis == 0 ? 1061 : 37}, -2.5, 2.5);
               return b.emit(Cumulative{combine, axis}, {x}, x.type());
             },
             0});
      }
    }
  }
  for (const DType dtype : {DType::f64, DType::i32, DType::i64}) {
    cases.push_back({message("a matmul of {}", dtype), "gemm of",
                     [=](Sketch& b) {
                       return b.matmul(random_of(b, dtype, {2, 7, 13}, -1e6, 1e6),
                                       transpose(b, random_of(b, dtype, {37, 13}, -1e6, 1e6)));
                     },
                     1e-13});
  }
  cases.push_back({"determinants", "elimination", [](Sketch& b) {
                     return b.emit(Determinant{}, {b.random_input({3, 11, 11})}, {DType::f32, {3}});
                   }});
}

void add_indexing(Cases& cases) {
  for (const Index axis : {0, 1, 2}) {
    const Shape shape = {7, 9, 531};
    for (const DType dtype : {DType::u8, DType::i16, DType::f32, DType::i64}) {
      cases.push_back(
          {message("gathering {} along {}", dtype, axis), axis < 2 ? "rows" : "elements",
           [=](Sketch& b) {
             return b.gather(random_of(b, dtype, shape),
                             indices_into(b, shape[axis], {5}, axis == 1 ? DType::i32 : DType::i64),
                             axis);
           },
           0});
    }
    cases.push_back({message("gathering elements along {}", axis), "elements",
                     [=](Sketch& b) {
                       return b.emit(
                           GatherElements{axis},
                           {b.random_input(shape), indices_into(b, shape[axis], {6, 9, 70})},
                           {DType::f32, {6, 9, 70}});
                     },
                     0});
    for (const Combine combine :
         {Combine::replace, Combine::add, Combine::multiply, Combine::minimum, Combine::maximum}) {
      for (const Index distinct : {1, 70}) {
        cases.push_back({message("scattering by {} along {}", static_cast<int>(combine), axis), "",
                         [=](Sketch& b) {
                           const Value data = b.random_input(shape);
                           const Value indices = b.broadcast(
                               indices_into(b, shape[axis], {6, 9, distinct}), {6, 9, 70});
                           return b.emit(Scatter{axis, combine},
                                         {data, indices, b.random_input(indices.shape)},
                                         data.type());
                         },
                         0});
      }
    }
  }
}

// Sets what follows the first `count` along the axis to zero, since it is not written.
Value real_part(Sketch& b, const Value& list, Index axis, const Value& count) {
  return b.select(b.map(Op::less, {positions(b, list.shape, axis), count}), list, 0);
}

void add_selection(Cases& cases) {
  const TensorType number{DType::i64, {}};
  for (const DType dtype : wide_types) {
    for (const Index kept : {1, 7, 40, 1203}) {
      cases.push_back({message("the first {} of {}", kept, dtype), "sift",
                       [=](Sketch& b) {
                         const Index axis = kept == 7 ? 0 : 1;
                         const Value x = random_of(b, dtype, with({2, 2}, axis, 1203));
                         return b.emit(Sort{axis, kept % 2 == 0}, {x},
                                       {DType::i64, with(x.shape, axis, kept)});
                       },
                       0});
    }
  }
  for (const bool descending : {false, true}) {
    cases.push_back({"sorting NaN and zeros", "sift",
                     [=](Sketch& b) {
                       const Value x =
                           tile(b, b.input_of({0, no_number, -0.0F, -unbounded, 1, unbounded, -1}),
                                0, 5);
                       return b.emit(Sort{0, descending}, {x}, {DType::i64, {descending ? 4 : 31}});
                     },
                     0});
  }
  cases.push_back({"the places of true flags", "words",
                   [=](Sketch& b) {
                     const Value mask = b.map(Op::less, {b.random_input({3, 47, 53}), -0.5});
                     const std::vector found =
                         b.emit(NonZero{}, {&mask, 1}, {{DType::i64, {3, mask.count()}}, number});
                     return real_part(b, found[0], 1, found[1]);
                   },
                   0});
  cases.push_back(
      {"suppressing boxes", "heap",
       [=](Sketch& b) {
         const std::array inputs = {b.random_input({2, 101, 4}),
                                    b.map(Op::round, {b.random_input({2, 9, 101}, 0, 20)}),
                                    b.full(DType::f32, {}, 0.3), b.full(DType::f32, {}, 4)};
         const std::vector kept =
             b.emit(NonMaxSuppression{35}, inputs, {{DType::i64, {2 * 9 * 35, 3}}, number});
         return real_part(b, kept[0], 0, kept[1]);
       },
       0});
}

}  // namespace

Cases typed_cases() {
  Cases cases;
  add_typed_maps(cases);
  add_typed_reductions(cases);
  add_indexing(cases);
  add_selection(cases);
  return cases;
}

}  // namespace falconet::testing
