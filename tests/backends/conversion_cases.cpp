// Cases for conversions between types, and for arithmetic on narrow integers.
#include "backends/kernel_cases.h"
#include "core/fail.h"

namespace falconet::testing {
namespace {

Value converted(Sketch& b, const Value& x, DType dtype) {
  if (dtype == DType::boolean) return b.map(Op::less, {x, 0});
  return is_integer(dtype) ? b.saturate(x, dtype) : b.round_to(x, dtype);
}

// Values past both ends of a byte. The concatenation keeps them in memory in their own type.
Value stored_as(Sketch& b, DType dtype) {
  const auto part = [&] { return converted(b, b.random_input({3, 211}, -300, 300), dtype); };
  return b.concat({part(), part()}, 0);
}

}  // namespace

Cases conversion_cases() {
  using enum DType;
  Cases cases;
  for (const DType from : {f32, f16, bf16, i8, u8, i16, u16, i32, boolean}) {
    for (const DType to : {f32, f16, i8, u8}) {
      const auto design = [=](Sketch& b) {
        return converted(b, b.multiply(b.cast(stored_as(b, from), f32), 0.75), to);
      };
      cases.push_back({message("{} scaled to {}", from, to), "strips", design, 0});
    }
  }
  cases.push_back({"saturation in the middle of an expression", "strips",
                   [](Sketch& b) {
                     return b.map(
                         Op::negate,
                         {b.cast(b.saturate(b.random_input({3, 211}, -300, 300), i8), f32)});
                   },
                   0});
  for (const DType dtype : {i8, u8, i16}) {
    for (const Op op : {Op::add, Op::multiply}) {
      const auto design = [=](Sketch& b) {
        const Value x = b.cast(stored_as(b, dtype), f32);
        const Value y = b.cast(stored_as(b, dtype), f32);
        return b.saturate(b.map(op, {x, y}), dtype);
      };
      const char* name = op == Op::add ? "sum" : "product";
      cases.push_back({message("saturating {} of {}", name, dtype), "strips", design, 0});
    }
  }
  return cases;
}

}  // namespace falconet::testing
