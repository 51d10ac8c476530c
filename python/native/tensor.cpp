// Tensors that share their memory with NumPy arrays, in both directions.
#include "falconet/tensor.h"

#include <nanobind/stl/vector.h>

#include <cstdint>
#include <string>
#include <vector>

#include "bindings.h"
#include "buffer.h"

namespace falconet::python {
namespace {

// The caller names the type, since the buffer protocol has no format for bfloat16.
Tensor wrap_array(nb::handle array, DType dtype) {
  const std::shared_ptr<const Py_buffer> buffer = borrow_buffer(array, PyBUF_STRIDES);
  Shape shape;
  Strides strides;
  for (int axis = 0; axis < buffer->ndim; ++axis) {
    shape.push_back(buffer->shape[axis]);
    strides.push_back(buffer->strides[axis] / buffer->itemsize);
  }
  return Tensor::wrap(static_cast<const void*>(buffer->buf), dtype, shape, strides, buffer);
}

// Offers a session's output, which is dense and on the host, as a run of bytes.
int export_bytes(PyObject* self, Py_buffer* view, int flags) {
  const Tensor& tensor = *nb::inst_ptr<Tensor>(self);
  const auto bytes = tensor.map<const std::byte>();
  return PyBuffer_FillInfo(view, self, const_cast<std::byte*>(bytes.data()), std::ssize(bytes),
                           tensor.is_writable() ? 0 : 1, flags);
}

}  // namespace

void bind_tensor(nb::module_& module) {
  nb::enum_<DType> types(module, "DType");
  for (int code = 0; code <= static_cast<int>(DType::boolean); ++code) {
    const auto dtype = static_cast<DType>(code);
    types.value(std::string(to_string(dtype)).c_str(), dtype);
  }

  static const PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(export_bytes)},
                                      {0, nullptr}};
  nb::class_<Tensor>(module, "Tensor", nb::type_slots(slots))
      .def_static("wrap", wrap_array)
      .def_prop_ro("dtype", &Tensor::dtype)
      .def_prop_ro("shape", [](const Tensor& tensor) {
        return std::vector<std::int64_t>(tensor.shape().begin(), tensor.shape().end());
      });
}

}  // namespace falconet::python
