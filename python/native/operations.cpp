// The eager operations. They take arrays as they come, since on small ones the call is the cost.
#include "falconet/operations.h"

#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cmath>

#include "tensor.h"

namespace falconet::python {
namespace {

// Calls `work(destination)` without the GIL. Gives `out`, or the new tensor if that is None.
template <typename Work>
nb::object write_into(nb::handle out, const Work& work) {
  const Tensor destination = borrow(out, "out", true);
  Tensor result;
  {
    const nb::gil_scoped_release released;
    result = work(destination);
  }
  return destination ? nb::borrow(out) : nb::cast(result);
}

nb::object copy_array(nb::handle source, nb::handle out, nb::handle mask) {
  const Tensor from = borrow(source, "the source");
  const Tensor flags = borrow(mask, "the mask");
  return write_into(out, [&](const Tensor& to) { return copy(from, to, flags); });
}

// Does nothing and gives false for 64-bit integers that doubles might have rounded.
bool fill_array(nb::handle out, const std::variant<double, std::vector<double>>& value,
                nb::handle mask) {
  const Tensor flags = borrow(mask, "the mask");
  const Tensor destination = borrow(out, "out", true);
  const double* single = std::get_if<double>(&value);
  const std::span values = single != nullptr ? std::span(single, 1) : std::get<1>(value);
  if ((destination.dtype() == DType::i64 || destination.dtype() == DType::u64) &&
      std::ranges::any_of(values, [](double x) { return std::abs(x) >= 0x1p53; })) {
    return false;
  }
  const nb::gil_scoped_release released;
  fill(destination, values, flags);
  return true;
}

nb::object convert_array(nb::handle source, nb::handle out, double scale, double shift) {
  const Tensor from = borrow(source, "the source");
  return write_into(out, [&](const Tensor& to) { return convert(from, to, {scale, shift}); });
}

template <auto Operation>
nb::object combine_arrays(nb::handle a, nb::handle b, nb::handle out, double scale, bool wraps) {
  const Tensor first = borrow(a, "the first operand");
  const Tensor second = borrow(b, "the second operand");
  const ArithmeticOptions options{scale, wraps ? Overflow::wrap : Overflow::saturate};
  return write_into(out, [&](const Tensor& to) { return Operation(first, second, to, options); });
}

}  // namespace

void bind_operations(nb::module_& module) {
  const auto array = nb::arg().none();
  const nb::arg plain;
  module.def("copy", copy_array, array, array, array);
  module.def("fill", fill_array, array, plain, array);
  module.def("convert", convert_array, array, array, plain, plain);
  module.def("multiply", combine_arrays<multiply>, array, array, array, plain, plain);
  module.def("add", combine_arrays<add>, array, array, array, plain, plain);
  module.def("subtract", combine_arrays<subtract>, array, array, array, plain, plain);
}

}  // namespace falconet::python
