// Models, and what they declare.
#include "falconet/model.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <string>

#include "bindings.h"
#include "buffer.h"

namespace falconet::python {
namespace {

Bytes borrow_bytes(nb::handle object) {
  const std::shared_ptr<const Py_buffer> buffer = borrow_buffer(object, PyBUF_SIMPLE);
  return {{static_cast<const std::byte*>(buffer->buf), static_cast<std::size_t>(buffer->len)},
          buffer};
}

// The resolver is borrowed: it is called only while the model is being opened.
ModelOptions model_options(const nb::bytes& name, nb::handle resolver) {
  ModelOptions options{.name = std::string(view(name))};
  if (!resolver.is_none()) {
    options.external_data = [resolver](const std::string& location) {
      const nb::gil_scoped_acquire gil;
      return borrow_bytes(resolver(text(location)));
    };
  }
  return options;
}

Model open(const nb::bytes& path, const nb::bytes& name, nb::handle resolver) {
  const std::filesystem::path file = view(path);
  const ModelOptions options = model_options(name, resolver);
  const nb::gil_scoped_release released;
  return Model::open(file, options);
}

Model from_bytes(nb::handle data, const nb::bytes& name, nb::handle resolver) {
  const Bytes bytes = borrow_bytes(data);
  const ModelOptions options = model_options(name, resolver);
  const nb::gil_scoped_release released;
  return Model::from_bytes(bytes, options);
}

nb::object declared_shape(const ValueInfo& info) {
  if (!info.shape) return nb::none();
  nb::list axes;
  for (const Dimension& axis : *info.shape) {
    axes.append(axis.size || axis.name.empty() ? nb::cast(axis.size) : nb::object(text(axis.name)));
  }
  return nb::tuple(axes);
}

nb::dict metadata_fields(const Model& model) {
  const ModelMetadata& metadata = model.metadata();
  nb::dict opsets;
  for (const auto& [domain, version] : metadata.opsets) opsets[text(domain)] = version;
  nb::dict properties;
  for (const auto& [key, value] : metadata.properties) properties[text(key)] = text(value);

  nb::dict fields;
  fields["producer_name"] = text(metadata.producer_name);
  fields["producer_version"] = text(metadata.producer_version);
  fields["graph_name"] = text(metadata.graph_name);
  fields["domain"] = text(metadata.domain);
  fields["description"] = text(metadata.description);
  fields["model_version"] = metadata.model_version;
  fields["ir_version"] = metadata.ir_version;
  fields["opsets"] = opsets;
  fields["properties"] = properties;
  return fields;
}

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<ValueInfo>(module, "ValueInfo")
      .def_prop_ro("name", [](const ValueInfo& info) { return text(info.name); })
      .def_ro("dtype", &ValueInfo::dtype)
      .def_prop_ro("shape", declared_shape)
      .def_ro("is_sequence", &ValueInfo::is_sequence)
      .def_ro("is_optional", &ValueInfo::is_optional);

  nb::class_<Model>(module, "Model")
      .def_static("open", open, nb::arg(), nb::arg(), nb::arg().none())
      .def_static("from_bytes", from_bytes, nb::arg(), nb::arg(), nb::arg().none())
      .def("name", [](const Model& model) { return text(model.name()); })
      .def("inputs", &Model::inputs)
      .def("outputs", &Model::outputs)
      .def("metadata", metadata_fields);
}

}  // namespace falconet::python
