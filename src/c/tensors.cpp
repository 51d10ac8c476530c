// Tensors, their views and operations, and sequences of them.
#include "c/boundary.h"

namespace falconet::c {
namespace {

DType dtype_from_c(falconet_dtype dtype) {
  return enumerator(dtype, DType::boolean, "element type");
}

falconet_status combine_in_c(decltype(&multiply) operation, const falconet_tensor* a,
                             const falconet_tensor* b, falconet_tensor* destination,
                             const falconet_arithmetic_options* given) {
  return guard([&] {
    const auto options = read_options(given, FALCONET_ARITHMETIC_OPTIONS_INIT);
    Tensor& result = required(destination, "the destination").value;
    result = operation(tensor_of(a), tensor_of(b), result,
                       {options.scale, options.wraps ? Overflow::wrap : Overflow::saturate});
  });
}

}  // namespace

extern "C" {

FALCONET_API falconet_status falconet_tensor_null(falconet_tensor** tensor) {
  return create(tensor, [] { return Tensor(); });
}

FALCONET_API falconet_status falconet_tensor_zeros(falconet_dtype dtype, const falconet_axes* shape,
                                                   const falconet_device* device,
                                                   falconet_tensor** tensor) {
  return create(tensor, [&] {
    return Tensor::zeros(dtype_from_c(dtype), from_c(shape), value_or_default(device));
  });
}

FALCONET_API falconet_status falconet_tensor_wrap(const void* data, bool is_writable,
                                                  falconet_dtype dtype, const falconet_axes* shape,
                                                  const falconet_axes* strides,
                                                  const falconet_owner* owner,
                                                  falconet_tensor** tensor) {
  return guard([&] {
    const std::shared_ptr<const void> kept = keep_alive(owner);
    const auto wrap = [&](auto* first) {
      return Tensor::wrap(first, dtype_from_c(dtype), from_c(shape),
                          strides != nullptr ? from_c(strides) : Strides(), kept);
    };
    falconet_tensor*& place = required(tensor, "the result");
    place = new falconet_tensor{is_writable ? wrap(const_cast<void*>(data)) : wrap(data)};
  });
}

FALCONET_API void falconet_tensor_release(falconet_tensor* tensor) {
  delete tensor;
}

FALCONET_API falconet_status falconet_tensor_describe(const falconet_tensor* tensor,
                                                      falconet_tensor_info* info) {
  return guard([&] {
    const Tensor& x = tensor_of(tensor);
    const Quantization steps = x.quantization().value_or(Quantization{0, 0});
    write_info({0, !x, x.is_writable(), static_cast<falconet_dtype>(x.dtype()), to_c(x.shape()),
                to_c(x.strides()), steps.scale, steps.zero_point},
               info);
  });
}

FALCONET_API falconet_status falconet_tensor_set_quantization(falconet_tensor* tensor, float scale,
                                                              int32_t zero_point) {
  return guard([&] {
    required(tensor, "a tensor")
        .value.set_quantization(scale != 0 ? std::optional(Quantization{scale, zero_point})
                                           : std::nullopt);
  });
}

FALCONET_API falconet_status falconet_tensor_slice(const falconet_tensor* tensor, int32_t axis,
                                                   int64_t begin, int64_t end, int64_t step,
                                                   falconet_tensor** view) {
  return create(view, [&] { return tensor_of(tensor).slice(axis, begin, end, step); });
}

FALCONET_API falconet_status falconet_tensor_select(const falconet_tensor* tensor, int32_t axis,
                                                    int64_t index, falconet_tensor** view) {
  return create(view, [&] { return tensor_of(tensor).select(axis, index); });
}

FALCONET_API falconet_status falconet_tensor_region(const falconet_tensor* tensor,
                                                    const falconet_axes* start,
                                                    const falconet_axes* size,
                                                    falconet_tensor** view) {
  return create(view, [&] { return tensor_of(tensor).region(from_c(start), from_c(size)); });
}

FALCONET_API falconet_status falconet_tensor_permute(const falconet_tensor* tensor,
                                                     const falconet_axes* order,
                                                     falconet_tensor** view) {
  return create(view, [&] { return tensor_of(tensor).permute(from_c(order)); });
}

FALCONET_API falconet_status falconet_tensor_reshape(const falconet_tensor* tensor,
                                                     const falconet_axes* shape,
                                                     falconet_tensor** view) {
  return create(view, [&] { return tensor_of(tensor).reshape(from_c(shape)); });
}

FALCONET_API falconet_status falconet_tensor_broadcast(const falconet_tensor* tensor,
                                                       const falconet_axes* shape,
                                                       falconet_tensor** view) {
  return create(view, [&] { return tensor_of(tensor).broadcast(from_c(shape)); });
}

FALCONET_API falconet_status falconet_tensor_reinterpret(const falconet_tensor* tensor,
                                                         falconet_dtype dtype,
                                                         falconet_tensor** view) {
  return create(view, [&] { return tensor_of(tensor).reinterpret(dtype_from_c(dtype)); });
}

FALCONET_API falconet_status falconet_tensor_view(const falconet_tensor* tensor, int64_t offset,
                                                  const falconet_axes* shape,
                                                  const falconet_axes* strides,
                                                  falconet_tensor** view) {
  return create(view,
                [&] { return tensor_of(tensor).view(offset, from_c(shape), from_c(strides)); });
}

FALCONET_API falconet_status falconet_tensor_map(falconet_tensor* tensor, int32_t access,
                                                 void** data, falconet_axes* strides) {
  return guard([&] {
    const Tensor& x = tensor_of(tensor);
    void*& first = required(data, "the result");
    if (tensor->mapping.index() != 0)
      fail(ErrorCode::invalid_argument, "the handle is mapped already");
    const auto hold = [&](auto mapping) {
      first = const_cast<std::byte*>(mapping.data());
      if (strides != nullptr) *strides = to_c(mapping.strides());
      tensor->mapping = std::move(mapping);
    };
    switch (access) {
      case FALCONET_MAP_READ: return hold(x.map<const std::byte>());
      case FALCONET_MAP_WRITE: return hold(x.map<std::byte>(Contents::discard));
      case FALCONET_MAP_READ_WRITE: return hold(x.map<std::byte>());
      default: fail(ErrorCode::invalid_argument, "there is no access {}", access);
    }
  });
}

FALCONET_API falconet_status falconet_tensor_unmap(falconet_tensor* tensor) {
  return guard([&] { required(tensor, "a tensor").mapping = std::monostate(); });
}

FALCONET_API falconet_status falconet_copy(const falconet_tensor* source,
                                           falconet_tensor* destination,
                                           const falconet_tensor* mask) {
  return guard([&] {
    Tensor& result = required(destination, "the destination").value;
    result = copy(tensor_of(source), result, value_or_default(mask));
  });
}

FALCONET_API falconet_status falconet_fill(falconet_tensor* destination, const double* values,
                                           size_t count, const falconet_tensor* mask) {
  return guard([&] {
    fill(tensor_of(destination), array_of(values, count, "the values"), value_or_default(mask));
  });
}

FALCONET_API falconet_status falconet_convert(const falconet_tensor* source,
                                              falconet_tensor* destination, double scale,
                                              double shift) {
  return guard([&] {
    Tensor& result = required(destination, "the destination").value;
    result = convert(tensor_of(source), result, {scale, shift});
  });
}

FALCONET_API falconet_status falconet_multiply(const falconet_tensor* a, const falconet_tensor* b,
                                               falconet_tensor* destination,
                                               const falconet_arithmetic_options* options) {
  return combine_in_c(multiply, a, b, destination, options);
}

FALCONET_API falconet_status falconet_add(const falconet_tensor* a, const falconet_tensor* b,
                                          falconet_tensor* destination,
                                          const falconet_arithmetic_options* options) {
  return combine_in_c(add, a, b, destination, options);
}

FALCONET_API falconet_status falconet_subtract(const falconet_tensor* a, const falconet_tensor* b,
                                               falconet_tensor* destination,
                                               const falconet_arithmetic_options* options) {
  return combine_in_c(subtract, a, b, destination, options);
}

FALCONET_API falconet_status falconet_sequence_create(falconet_sequence** sequence) {
  return create(sequence, [] { return Sequence(); });
}

FALCONET_API void falconet_sequence_release(falconet_sequence* sequence) {
  delete sequence;
}

FALCONET_API falconet_status falconet_sequence_append(falconet_sequence* sequence,
                                                      const falconet_tensor* tensor) {
  return guard([&] { required(sequence, "the sequence").value.push_back(tensor_of(tensor)); });
}

FALCONET_API size_t falconet_sequence_length(const falconet_sequence* sequence) {
  return sequence != nullptr ? sequence->value.size() : 0;
}

FALCONET_API falconet_status falconet_sequence_get(const falconet_sequence* sequence, size_t index,
                                                   falconet_tensor** tensor) {
  return create(tensor, [&] { return *entry_of(required(sequence, "the sequence").value, index); });
}

}  // extern "C"
}  // namespace falconet::c
