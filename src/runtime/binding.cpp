#include "runtime/binding.h"

#include <algorithm>

#include "core/fail.h"
#include "core/tensor_access.h"

namespace falconet {
namespace {

bool has_size(const Dimension& dimension) {
  return dimension.size.has_value();
}

std::span<const Tensor> tensors_of(const Input& input) {
  if (input.sequence != nullptr) return *input.sequence;
  return {input.tensor, 1};
}

void check_destination(const Output& output, std::span<const Output> outputs,
                       std::span<const Input> inputs) {
  const Tensor& tensor = *output.tensor;
  if (tensor && !tensor.is_writable()) {
    fail(ErrorCode::invalid_argument, "the tensor for output {} is read-only", quote(output.name));
  }
  const TensorAccess::Extent written =
      tensor ? TensorAccess::writable_extent(tensor) : TensorAccess::Extent{};
  for (const Input& input : inputs) {
    for (const Tensor& read : tensors_of(input)) {
      if (read && written.overlaps(TensorAccess::extent(read))) {
        fail(ErrorCode::invalid_argument,
             "output {} overlaps input {}; to feed a result back, alternate between two tensors",
             quote(output.name), quote(input.name));
      }
    }
  }
  for (const Output& other : outputs) {
    if (&other == &output || other.tensor == nullptr) continue;
    if (other.tensor == &tensor ||
        (*other.tensor && written.overlaps(TensorAccess::writable_extent(*other.tensor)))) {
      fail(ErrorCode::invalid_argument, "outputs {} and {} overlap", quote(output.name),
           quote(other.name));
    }
  }
}

}  // namespace

std::size_t find_declared(std::span<const ValueInfo> declared, std::string_view name,
                          std::string_view role) {
  for (std::size_t i = 0; i < declared.size(); ++i) {
    if (declared[i].name == name) return i;
  }
  std::string known;
  for (const ValueInfo& info : declared) known += (known.empty() ? "" : ", ") + quote(info.name);
  fail(ErrorCode::invalid_argument, "the model has no {} named {}; it has {}", role, quote(name),
       known.empty() ? "none" : known);
}

void check_input_type(const ValueInfo& declared, const TensorType& given, std::string_view role) {
  if (given.dtype != declared.dtype) {
    fail(ErrorCode::invalid_argument, "{} {} has type {}, but the model takes {}", role,
         quote(declared.name), given.dtype, declared.dtype);
  }
  // Exporters seldom declare the shapes within a sequence truthfully.
  if (!declared.shape || declared.is_sequence) return;
  const auto agrees = [](Index extent, const Dimension& dimension) {
    return dimension.size.value_or(extent) == extent;
  };
  if (!std::equal(given.shape.begin(), given.shape.end(), declared.shape->begin(),
                  declared.shape->end(), agrees)) {
    fail(ErrorCode::invalid_argument, "{} {} has shape {}, but the model takes {}", role,
         quote(declared.name), given.shape, shape_to_string(declared));
  }
}

void check_inputs(std::span<const ValueInfo> declared, std::span<const Input> inputs) {
  for (const Input& input : inputs) {
    const ValueInfo& info = declared[find_declared(declared, input.name, "input")];
    if (info.is_optional && input.tensor != nullptr && !*input.tensor) continue;
    if (info.is_sequence != (input.sequence != nullptr)) {
      fail(ErrorCode::invalid_argument, "input {} must be a {}", quote(info.name),
           info.is_sequence ? "sequence" : "tensor");
    }
    for (const Tensor& tensor : tensors_of(input)) {
      if (!tensor) fail(ErrorCode::invalid_argument, "input {} is a null tensor", quote(info.name));
      check_input_type(info, {tensor.dtype(), tensor.shape()});
    }
  }
  for (const ValueInfo& info : declared) {
    const auto is_it = [&](const Input& input) { return input.name == info.name; };
    const auto count = std::count_if(inputs.begin(), inputs.end(), is_it);
    if (count > 1) fail(ErrorCode::invalid_argument, "input {} is given twice", quote(info.name));
    if (count == 0 && !info.is_optional) {
      fail(ErrorCode::invalid_argument, "input {} ({} {}) is missing", quote(info.name), info.dtype,
           shape_to_string(info));
    }
  }
}

void check_outputs(std::span<const ValueInfo> declared, std::span<const Output> outputs,
                   std::span<const Input> inputs) {
  for (const Output& output : outputs) {
    find_declared(declared, output.name, "output");
    if (output.tensor != nullptr) check_destination(output, outputs, inputs);
  }
}

Shape shape_to_prepare(const ValueInfo& declared, std::span<const InputShape> shapes) {
  for (const InputShape& given : shapes) {
    if (given.name != declared.name) continue;
    check_input_type(declared, {declared.dtype, given.shape});
    return given.shape;
  }
  if (!declared.shape || !std::all_of(declared.shape->begin(), declared.shape->end(), has_size)) {
    fail(ErrorCode::invalid_argument, "input {} takes {}, so `prepare` must be given its shape",
         quote(declared.name), shape_to_string(declared));
  }
  Shape shape;
  for (const Dimension& dimension : *declared.shape) shape.push_back(*dimension.size);
  return shape;
}

bool sample_sizes_are_fixed(std::span<const ValueInfo> inputs) {
  return std::all_of(inputs.begin(), inputs.end(), [](const ValueInfo& input) {
    if (!input.shape || input.is_sequence) return false;
    // The only axis of a vector is a length rather than a batch.
    const auto first = input.shape->begin() + (input.shape->size() > 1 ? 1 : 0);
    return std::all_of(first, input.shape->end(), has_size);
  });
}

bool batch_is_fixed(std::span<const ValueInfo> inputs) {
  return std::all_of(inputs.begin(), inputs.end(), [](const ValueInfo& input) {
    return input.shape && (input.shape->empty() || has_size(input.shape->front()));
  });
}

}  // namespace falconet
