#include "runtime/binding.h"

#include <algorithm>

#include "core/fail.h"
#include "runtime/kv_caches.h"

namespace falconet {
namespace {

bool has_size(const Dimension& dimension) {
  return dimension.size.has_value();
}

std::span<const Tensor> tensors_of(const Input& input) {
  if (input.sequence != nullptr) return *input.sequence;
  return {input.tensor, 1};
}

}  // namespace

std::size_t find_declared(std::span<const ValueInfo> declared, std::string_view name,
                          std::string_view role, std::size_t likely) {
  if (likely < declared.size() && declared[likely].name == name) return likely;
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

Binding::Binding(const ModelFile& model, std::span<const ValueInfo> inputs,
                 std::span<const ValueInfo> outputs)
    : declared_inputs_(inputs), declared_outputs_(outputs) {
  const std::vector caches = find_kv_caches(model);
  for (std::size_t number = 0; const ValueInfo& input : inputs) {
    number = find_declared(model.inputs, input.name, "input", number + 1);
    const ValueInfo* present = find_present(input.name, model.graph.declared_outputs);
    for (const KvCache& cache : caches) {
      if (cache.input == number && present == nullptr) {
        present = &model.graph.declared_outputs[cache.output];
      }
    }
    FedInput& fed = inputs_.emplace_back(FedInput{model.graph.inputs[number]});
    const auto offered = present != nullptr
                             ? std::ranges::find(outputs, present->name, &ValueInfo::name)
                             : outputs.end();
    if (offered != outputs.end() && !input.is_sequence) fed.present = offered - outputs.begin();
  }
  input_numbers_.reserve(inputs.size());
  read_bytes_.reserve(inputs.size());
  bound_outputs_.reserve(outputs.size());
  pasts_.reserve(outputs.size());
}

void Binding::check(std::span<const Input> inputs, std::span<const Output> outputs) {
  check_inputs(inputs);
  bound_outputs_.clear();
  pasts_.clear();
  for (std::size_t position = 0; position < outputs.size(); ++position) {
    const std::size_t likely = position > 0 ? bound_outputs_.back().number + 1 : 0;
    bound_outputs_.push_back(
        {find_declared(declared_outputs_, outputs[position].name, "output", likely)});
    if (outputs[position].tensor != nullptr) check_destination(position, inputs, outputs);
  }
}

void Binding::check_inputs(std::span<const Input> inputs) {
  input_numbers_.clear();
  read_bytes_.clear();
  for (FedInput& input : inputs_) input.is_given = false;
  for (const Input& input : inputs) {
    const std::size_t position = input_numbers_.size();
    const std::size_t number = find_declared(declared_inputs_, input.name, "input",
                                             position > 0 ? input_numbers_.back() + 1 : 0);
    input_numbers_.push_back(number);
    const ValueInfo& info = declared_inputs_[number];
    if (std::exchange(inputs_[number].is_given, true)) {
      fail(ErrorCode::invalid_argument, "input {} is given twice", quote(info.name));
    }
    if (info.is_optional && input.tensor != nullptr && !*input.tensor) continue;
    if (info.is_sequence != (input.sequence != nullptr)) {
      fail(ErrorCode::invalid_argument, "input {} must be a {}", quote(info.name),
           info.is_sequence ? "sequence" : "tensor");
    }
    for (const Tensor& tensor : tensors_of(input)) {
      if (!tensor) fail(ErrorCode::invalid_argument, "input {} is a null tensor", quote(info.name));
      check_input_type(info, {tensor.dtype(), tensor.shape()});
      read_bytes_.push_back({TensorAccess::extent(tensor), position});
    }
  }
  for (std::size_t number = 0; number < inputs_.size(); ++number) {
    const ValueInfo& info = declared_inputs_[number];
    if (inputs_[number].is_given || info.is_optional) continue;
    fail(ErrorCode::invalid_argument, "input {} ({} {}) is missing", quote(info.name), info.dtype,
         shape_to_string(info));
  }
}

// Against all the inputs, and the outputs before it.
void Binding::check_destination(std::size_t position, std::span<const Input> inputs,
                                std::span<const Output> outputs) {
  const Output& output = outputs[position];
  const Tensor& tensor = *output.tensor;
  BoundOutput& bound = bound_outputs_[position];
  if (tensor && !tensor.is_writable()) {
    fail(ErrorCode::invalid_argument, "the tensor for output {} is read-only", quote(output.name));
  }
  if (tensor) bound.extent = TensorAccess::writable_extent(tensor);
  for (const ReadBytes& read : read_bytes_) {
    if (!bound.extent.overlaps(read.extent)) continue;
    const FedInput& input = inputs_[input_numbers_[read.position]];
    if (input.present != bound.number || read.extent.begin != bound.extent.begin) {
      fail(
          ErrorCode::invalid_argument,
          "output {} overlaps input {}; to feed a result back, alternate between two tensors. Only "
          "a past and its present may be the same tensor",
          quote(output.name), quote(inputs[read.position].name));
    }
    bound.past = pasts_.emplace_back(input.name);
  }
  for (std::size_t other = 0; other < position; ++other) {
    if (outputs[other].tensor == &tensor || bound.extent.overlaps(bound_outputs_[other].extent)) {
      fail(ErrorCode::invalid_argument, "outputs {} and {} overlap", quote(outputs[other].name),
           quote(output.name));
    }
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
