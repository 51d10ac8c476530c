#include "bindings.h"
#include "falconet/version.h"

NB_MODULE(_native, module) {
  namespace python = falconet::python;
  module.attr("version") = python::text(falconet::version());
  python::translate_errors();
  python::bind_tensor(module);
  python::bind_operations(module);
  python::bind_image(module);
  python::bind_model(module);
  python::bind_session(module);
}
