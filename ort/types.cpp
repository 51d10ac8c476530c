#include "types.h"

#include <array>
#include <utility>

#include "entries.h"

namespace falconet::ort {
namespace {

constexpr std::array<std::pair<DType, ElementType>, 13> element_types{{
    {DType::f32, 1},
    {DType::u8, 2},
    {DType::i8, 3},
    {DType::u16, 4},
    {DType::i16, 5},
    {DType::i32, 6},
    {DType::i64, 7},
    {DType::boolean, 9},
    {DType::f16, 10},
    {DType::f64, 11},
    {DType::u32, 12},
    {DType::u64, 13},
    {DType::bf16, 16},
}};

TypeInfo container_of(ValueKind kind, TypeInfo element) {
  return {.kind = kind, .element = std::make_shared<const TypeInfo>(std::move(element))};
}

void type_kind(const TypeInfo& type, ValueKind& kind) {
  kind = type.kind;
}

void as_tensor_type(const TypeInfo& type, const TensorInfo*& tensor) {
  tensor = type.kind == ValueKind::tensor ? &type.tensor : nullptr;
}

template <ValueKind kind>
void as_kind(const TypeInfo& type, const TypeInfo*& same) {
  same = type.kind == kind ? &type : nullptr;
}

void contained_type(const TypeInfo& container, TypeInfo*& element) {
  element = new TypeInfo(*container.element);
}

void get_element_type(const TensorInfo& tensor, ElementType& type) {
  type = tensor.element_type;
}

void set_element_type(TensorInfo& tensor, ElementType type) {
  tensor.element_type = type;
}

bool tensor_has_shape(const TensorInfo* tensor) noexcept {
  return tensor != nullptr && tensor->has_shape;
}

void get_rank(const TensorInfo& tensor, std::size_t& rank) {
  rank = tensor.sizes.size();
}

void get_sizes(const TensorInfo& tensor, std::int64_t* sizes, std::size_t room) {
  const std::span filled = array_of(sizes, std::min(room, tensor.sizes.size()), "the sizes");
  std::copy_n(tensor.sizes.begin(), filled.size(), filled.begin());
}

void set_sizes(TensorInfo& tensor, const std::int64_t* sizes, std::size_t rank) {
  const std::span given = array_of(sizes, rank, "the sizes");
  tensor.sizes.assign(given.begin(), given.end());
  tensor.names.resize(rank);
  tensor.has_shape = true;
}

void get_axis_names(const TensorInfo& tensor, const char** names, std::size_t room) {
  const std::span filled = array_of(names, std::min(room, tensor.names.size()), "the names");
  for (std::size_t i = 0; i < filled.size(); ++i) filled[i] = tensor.names[i].c_str();
}

// All bits are set if an axis is open.
void get_element_count(const TensorInfo& tensor, std::size_t& count) {
  const bool is_open = std::ranges::any_of(tensor.sizes, [](auto size) { return size < 0; });
  count = static_cast<std::size_t>(is_open ? -1 : element_count(Shape(tensor.sizes)));
}

}  // namespace

ElementType element_type_of(DType dtype) {
  return std::ranges::find(element_types, dtype, &std::pair<DType, ElementType>::first)->second;
}

DType dtype_from(ElementType type) {
  for (const auto& [dtype, number] : element_types) {
    if (number == type) return dtype;
  }
  fail(ErrorCode::unsupported,
       "tensors of ONNX's element type {} are not implemented; only bool, and integers and floats "
       "of the usual widths are",
       type);
}

TensorInfo describe(const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  return {element_type_of(tensor.dtype()), std::vector(shape.begin(), shape.end()),
          std::vector<std::string>(shape.size()), true};
}

TypeInfo describe(const ValueInfo& declared) {
  TypeInfo type{ValueKind::tensor, {element_type_of(declared.dtype)}};
  if (declared.shape) {
    type.tensor.has_shape = true;
    for (const Dimension& axis : *declared.shape) {
      type.tensor.sizes.push_back(axis.size.value_or(-1));
      type.tensor.names.push_back(axis.name);
    }
  }
  if (declared.is_sequence) type = container_of(ValueKind::sequence, std::move(type));
  if (declared.is_optional) type = container_of(ValueKind::optional, std::move(type));
  return type;
}

Entries type_entries() {
  return {
      entry<"GetOnnxTypeFromTypeInfo", type_kind>(),
      entry<"CastTypeInfoToTensorInfo", as_tensor_type>(),
      entry<"CastTypeInfoToSequenceTypeInfo", as_kind<ValueKind::sequence>>(),
      entry<"CastTypeInfoToOptionalTypeInfo", as_kind<ValueKind::optional>>(),
      entry<"CastTypeInfoToMapTypeInfo", as_kind<ValueKind::map>>(),
      entry<"GetSequenceElementType", contained_type>(),
      entry<"GetOptionalContainedTypeInfo", contained_type>(),
      plain_entry("ReleaseTypeInfo", release<TypeInfo>),
      ignored_entry("ReleaseSequenceTypeInfo"),  // Its TypeInfo owns it.

      entry<"CreateTensorTypeAndShapeInfo", create<TensorInfo>>(),
      entry<"GetTensorElementType", get_element_type>(),
      entry<"SetTensorElementType", set_element_type>(),
      plain_entry("TensorTypeAndShape_HasShape", tensor_has_shape),
      entry<"GetDimensionsCount", get_rank>(),
      entry<"GetDimensions", get_sizes>(),
      entry<"SetDimensions", set_sizes>(),
      entry<"GetSymbolicDimensions", get_axis_names>(),
      entry<"GetTensorShapeElementCount", get_element_count>(),
      plain_entry("ReleaseTensorTypeAndShapeInfo", release<TensorInfo>),
  };
}

}  // namespace falconet::ort
