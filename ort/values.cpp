#include "values.h"

#include <cstring>

#include "allocators.h"
#include "entries.h"
#include "types.h"

namespace falconet::ort {
namespace {

std::size_t bytes_of(DType dtype, const Shape& shape) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(element_count(shape), size_of(dtype), &bytes)) {
    fail(ErrorCode::out_of_memory, "a tensor of shape {} is too large", to_string(shape));
  }
  return bytes;
}

std::byte* data_of(const Tensor& tensor) {
  return tensor.map<std::byte>().data();
}

const Tensor& tensor_in(const Value& value) {
  const Tensor* tensor = std::get_if<Tensor>(&value);
  if (tensor == nullptr) fail(ErrorCode::invalid_argument, "the value is a sequence, not a tensor");
  if (!*tensor) fail(ErrorCode::invalid_argument, "the value is an empty optional, not a tensor");
  return *tensor;
}

const Sequence& sequence_in(const Value& value) {
  const Sequence* sequence = std::get_if<Sequence>(&value);
  if (sequence == nullptr) fail(ErrorCode::invalid_argument, "the value is not a sequence");
  return *sequence;
}

Tensor allocate_tensor(Allocator& allocator, DType dtype, const Shape& shape) {
  if (allocator.memory != nullptr) require_host(*allocator.memory(&allocator));
  Allocated<void> block = allocate_bytes(allocator, bytes_of(dtype, shape));
  void* data = block.get();
  return Tensor::wrap(data, dtype, shape, {}, std::move(block));
}

void copy_tensor(const Tensor& from, const Tensor& to) {
  if (from.dtype() != to.dtype() || from.element_count() != to.element_count()) {
    fail(ErrorCode::invalid_argument, "cannot copy {} {} to {} {}", to_string(from.dtype()),
         to_string(from.shape()), to_string(to.dtype()), to_string(to.shape()));
  }
  std::memmove(data_of(to), data_of(from), bytes_of(from.dtype(), from.shape()));
}

void create_tensor(Allocator& allocator, const std::int64_t* sizes, std::size_t rank,
                   ElementType type, Value*& value) {
  const Shape shape(array_of(sizes, rank, "the sizes"));
  value = new Value(allocate_tensor(allocator, dtype_from(type), shape));
}

void borrow_tensor(const MemoryInfo& memory, void* data, std::size_t bytes,
                   const std::int64_t* sizes, std::size_t rank, ElementType type, Value*& value) {
  require_host(memory);
  const DType dtype = dtype_from(type);
  const Shape shape(array_of(sizes, rank, "the sizes"));
  if (const std::size_t needed = bytes_of(dtype, shape); bytes < needed) {
    fail(ErrorCode::invalid_argument, "{} {} takes {} bytes, but the buffer has {}",
         to_string(dtype), to_string(shape), needed, bytes);
  }
  value = new Value(Tensor::wrap(data, dtype, shape));
}

void adopt_tensor(Allocator& owner, void* data, std::size_t bytes, const std::int64_t* sizes,
                  std::size_t rank, ElementType type, Value*& value) {
  borrow_tensor(*owner.memory(&owner), data, bytes, sizes, rank, type, value);
  auto& tensor = std::get<Tensor>(*value);
  tensor = Tensor::wrap(data, tensor.dtype(), tensor.shape(), {}, Allocated<void>(data, {&owner}));
}

void value_kind(const Value& value, ValueKind& kind) {
  kind = std::holds_alternative<Tensor>(value) ? ValueKind::tensor : ValueKind::sequence;
}

void is_tensor(const Value& value, int& answer) {
  answer = std::holds_alternative<Tensor>(value) ? 1 : 0;
}

void is_sparse(const Value& /*value*/, int& answer) {
  answer = 0;
}

void is_present(const Value& value, int& answer) {
  const Tensor* tensor = std::get_if<Tensor>(&value);
  answer = tensor == nullptr || *tensor ? 1 : 0;
}

void value_type(const Value& value, TypeInfo*& type) {
  const Sequence* sequence = std::get_if<Sequence>(&value);
  if (sequence == nullptr) {
    const auto& tensor = std::get<Tensor>(value);
    type = tensor ? new TypeInfo{ValueKind::tensor, describe(tensor)} : nullptr;
  } else {
    const DType dtype = sequence->empty() ? DType::f32 : sequence->front().dtype();
    type = new TypeInfo(describe(ValueInfo{.dtype = dtype, .is_sequence = true}));
  }
}

void tensor_info(const Value& value, TensorInfo*& info) {
  info = new TensorInfo(describe(tensor_in(value)));
}

void tensor_info_in_place(const Value& value, ElementType& type, const std::int64_t*& sizes,
                          std::size_t& rank) {
  const Tensor& tensor = tensor_in(value);
  type = element_type_of(tensor.dtype());
  rank = tensor.shape().size();
  sizes = rank > 0 ? tensor.shape().begin() : nullptr;
}

void tensor_data(const Value& value, void*& data) {
  data = data_of(tensor_in(value));
}

void tensor_bytes(const Value& value, std::size_t& bytes) {
  const Tensor& tensor = tensor_in(value);
  bytes = bytes_of(tensor.dtype(), tensor.shape());
}

void tensor_memory(const Value& /*value*/, const MemoryInfo*& memory) {
  memory = &host_memory();
}

void tensor_element(const Value& value, const std::int64_t* indices, std::size_t rank,
                    void*& element) {
  const Tensor& tensor = tensor_in(value);
  const AxisList place(array_of(indices, rank, "the indices"));
  const auto is_within = [](std::int64_t index, std::int64_t size) {
    return index >= 0 && index < size;
  };
  if (!std::ranges::equal(place, tensor.shape(), is_within)) {
    fail(ErrorCode::invalid_argument, "a tensor of shape {} has no element {}",
         to_string(tensor.shape()), to_string(place));
  }
  std::int64_t offset = 0;
  for (int axis = 0; axis < place.rank(); ++axis) offset += place[axis] * tensor.strides()[axis];
  element = data_of(tensor) + (static_cast<std::size_t>(offset) * size_of(tensor.dtype()));
}

void copy_tensors(const void* /*environment*/, const Value* const* sources, Value* const* targets,
                  const void* /*stream*/, std::size_t count) {
  const std::span from = pointers_of(sources, count, "the sources");
  const std::span to = pointers_of(targets, count, "the destinations");
  for (std::size_t i = 0; i < count; ++i) copy_tensor(tensor_in(*from[i]), tensor_in(*to[i]));
}

void create_sequence(const Value* const* elements, std::size_t count, ValueKind kind,
                     Value*& value) {
  if (kind != ValueKind::sequence) fail(ErrorCode::unsupported, "only sequences are implemented");
  Sequence sequence;
  for (const Value* element : pointers_of(elements, count, "the elements")) {
    sequence.push_back(tensor_in(*element));
    if (sequence.back().dtype() != sequence.front().dtype()) {
      fail(ErrorCode::invalid_argument, "the tensors of a sequence must have one element type");
    }
  }
  value = new Value(std::move(sequence));
}

void sequence_length(const Value& value, std::size_t& length) {
  length = sequence_in(value).size();
}

void sequence_element(const Value& value, int index, Allocator& allocator, Value*& element) {
  const Sequence& sequence = sequence_in(value);
  if (index < 0 || index >= std::ssize(sequence)) {
    fail(ErrorCode::invalid_argument, "a sequence of {} has no element {}", sequence.size(), index);
  }
  const Tensor& original = sequence[static_cast<std::size_t>(index)];
  const Tensor copy = allocate_tensor(allocator, original.dtype(), original.shape());
  copy_tensor(original, copy);
  element = new Value(copy);
}

}  // namespace

Entries value_entries() {
  return {
      entry<"CreateTensorAsOrtValue", create_tensor>(),
      entry<"CreateTensorWithDataAsOrtValue", borrow_tensor>(),
      entry<"CreateTensorWithDataAndDeleterAsOrtValue", adopt_tensor>(),
      plain_entry("ReleaseValue", release<Value>),
      entry<"GetValueType", value_kind>(),
      entry<"IsTensor", is_tensor>(),
      entry<"IsSparseTensor", is_sparse>(),
      entry<"HasValue", is_present>(),
      entry<"GetTypeInfo", value_type>(),

      entry<"GetTensorTypeAndShape", tensor_info>(),
      entry<"GetTensorElementTypeAndShapeDataReference", tensor_info_in_place>(),
      entry<"GetTensorData", tensor_data>(),
      entry<"GetTensorMutableData", tensor_data>(),
      entry<"GetTensorSizeInBytes", tensor_bytes>(),
      entry<"GetTensorMemoryInfo", tensor_memory>(),
      entry<"TensorAt", tensor_element>(),
      entry<"CopyTensors", copy_tensors>(),

      entry<"CreateValue", create_sequence>(),
      entry<"GetValueCount", sequence_length>(),
      entry<"GetValue", sequence_element>(),
  };
}

}  // namespace falconet::ort
