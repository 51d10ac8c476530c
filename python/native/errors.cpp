// Turns C++ exceptions into falconet.Error.
#include <exception>

#include "bindings.h"
#include "core/current_error.h"
#include "core/error_names.h"

namespace falconet::python {
namespace {

void set_python_error(const Error& error) try {
  const nb::object type = nb::module_::import_("falconet._errors")
                              .attr(error.code() == ErrorCode::timeout ? "Timeout" : "Error");
  const nb::object node = error.node().empty() ? nb::none() : nb::object(text(error.node()));
  PyErr_SetObject(type.ptr(), type(text(error.what()), name_of(error.code()), node).ptr());
} catch (nb::python_error& instead) {
  // Making the exception runs Python code, which is where a pending KeyboardInterrupt surfaces.
  instead.restore();
}

}  // namespace

void translate_errors() {
  nb::register_exception_translator([](const std::exception_ptr& exception, void* /*payload*/) {
    try {
      std::rethrow_exception(exception);
    } catch (...) {
      set_python_error(current_error());
    }
  });
}

}  // namespace falconet::python
