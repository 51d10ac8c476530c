// Borrowing a Python object's memory.
#pragma once

#include <memory>

#include "bindings.h"

namespace falconet::python {

/// The object's memory stays in place while the result lives, which any thread may let go of.
/// Null, with Python's error set, if the object has no such buffer.
inline std::shared_ptr<const Py_buffer> try_to_borrow_buffer(nb::handle object, int flags) {
  auto buffer = std::make_unique<Py_buffer>();
  if (PyObject_GetBuffer(object.ptr(), buffer.get(), flags) != 0) return nullptr;
  return {buffer.release(), [](Py_buffer* borrowed) {
            const std::unique_ptr<Py_buffer> owned(borrowed);
            const nb::gil_scoped_acquire gil;
            PyBuffer_Release(borrowed);
          }};
}

inline std::shared_ptr<const Py_buffer> borrow_buffer(nb::handle object, int flags) {
  std::shared_ptr<const Py_buffer> buffer = try_to_borrow_buffer(object, flags);
  if (!buffer) throw nb::python_error();
  return buffer;
}

}  // namespace falconet::python
