#include "values.h"

#include "core/current_error.h"
#include "core/error_names.h"
#include "core/fail.h"
#include "core/memory.h"

namespace falconet::web {
namespace {

// It is valid only until the module's memory grows.
val view_of(const std::byte* data, std::size_t size) {
  return val(emscripten::typed_memory_view(size, reinterpret_cast<const std::uint8_t*>(data)));
}

}  // namespace

std::vector<std::pair<std::string, val>> entries_of(const val& map) {
  std::vector<std::pair<std::string, val>> entries;
  for (const val& entry : map) entries.emplace_back(entry[0].as<std::string>(), entry[1]);
  return entries;
}

Shape shape_from(const val& sizes) {
  Shape shape;
  for (const val& size : sizes) shape.push_back(static_cast<std::int64_t>(size.as<double>()));
  return shape;
}

val shape_to_js(const Shape& shape) {
  return array_of(shape, number<std::int64_t>);
}

Bytes bytes_from(const val& array) {
  const auto memory = std::make_shared<Memory>(array["length"].as<std::size_t>());
  view_of(memory->data(), memory->size()).call<void>("set", array);
  return {{memory->data(), memory->size()}, memory};
}

Tensor tensor_from(const val& tensor) {
  Tensor copy = Tensor::uninitialized(static_cast<DType>(tensor["dtype"].as<int>()),
                                      shape_from(tensor["shape"]));
  const Mapping bytes = copy.map<std::byte>(Contents::discard);
  view_of(bytes.data(), bytes.size()).call<void>("set", tensor["bytes"]);
  return copy;
}

val tensor_to_js(const Tensor& tensor) {
  if (!tensor) return val::null();
  ensure(tensor.is_dense(), "results are dense");
  const val shape = shape_to_js(tensor.shape());
  const Mapping bytes = tensor.map<const std::byte>();
  return val::module_property("makeTensor")(static_cast<int>(tensor.dtype()), shape,
                                            view_of(bytes.data(), bytes.size()));
}

val current_error_to_js() {
  const Error error = current_error();
  return val::module_property("makeError")(std::string(name_of(error.code())),
                                           std::string(error.what()), error.node());
}

}  // namespace falconet::web
