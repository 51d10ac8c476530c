#include "onnx/document/document.h"

#include <protozero/pbf_writer.hpp>

#include <algorithm>

#include "graph/element_type.h"
#include "onnx/wire.h"

namespace falconet::onnx {
namespace {

// The fields of AttributeProto that hold a value, and the kinds that its field 20 names.
constexpr std::uint32_t real_field = 2, integer_field = 3, text_field = 4;
constexpr std::uint32_t reals_field = 7, integers_field = 8;
enum class ValueKind : std::int32_t { real = 1, integer = 2, text = 3, integers = 7 };

std::int32_t element_type_of(DType dtype) {
  std::int32_t number = 0;
  while (unsupported_type_name(number) || dtype_from_onnx(number) != dtype) ++number;
  return number;
}

// Like the reader of graphs, this skips a field of the wrong wire type.
template <typename T>
std::vector<T> numbers_in(const AttributeProto* attribute, std::uint32_t single,
                          std::uint32_t list) {
  std::vector<T> numbers;
  if (attribute == nullptr) return numbers;
  const auto number = std::is_integral_v<T> ? varint : fixed32;
  for (Message message = open_message(attribute->other_fields); message.next();) {
    const std::uint32_t field = message.tag_and_type();
    if (field == number(single) || field == number(list) || field == delimited(list)) {
      append_numbers(message, numbers);
    } else {
      message.skip();
    }
  }
  return numbers;
}

// Gives a writer for the new attribute's value.
protozero::pbf_writer replace_attribute(NodeProto& node, std::string_view name, ValueKind kind) {
  node.erase(name);
  node.attributes.emplace_back().name = name;
  protozero::pbf_writer fields(node.attributes.back().other_fields);
  fields.add_enum(20, static_cast<std::int32_t>(kind));
  return fields;
}

}  // namespace

TensorProto TensorProto::of(std::string name, StoredTensor value) {
  TensorProto tensor{std::move(name), value, value.bytes};
  protozero::pbf_writer fields(tensor.other_fields);
  for (const Index extent : value.type.shape) fields.add_int64(1, extent);
  fields.add_int32(2, element_type_of(value.type.dtype));
  return tensor;
}

void ValueInfoProto::set_type(const TensorType& declared) {
  std::string shape;
  for (const Index extent : declared.shape) {
    protozero::pbf_writer dimensions(shape);
    protozero::pbf_writer(dimensions, 1).add_int64(1, extent);
  }
  protozero::pbf_writer fields(type.emplace());
  protozero::pbf_writer tensor(fields, 1);
  tensor.add_int32(1, element_type_of(declared.dtype));
  tensor.add_message(2, shape);  // Even if empty, which is a scalar's.
}

const AttributeProto* NodeProto::find(std::string_view attribute) const {
  const auto found = std::ranges::find(attributes, attribute, &AttributeProto::name);
  return found != attributes.end() ? &*found : nullptr;
}

std::vector<Index> NodeProto::integers(std::string_view attribute) const {
  return numbers_in<Index>(find(attribute), integer_field, integers_field);
}

std::vector<float> NodeProto::reals(std::string_view attribute) const {
  return numbers_in<float>(find(attribute), real_field, reals_field);
}

// Some writers leave out a field that is zero.
Index NodeProto::integer(std::string_view attribute, Index otherwise) const {
  const std::vector values = integers(attribute);
  return find(attribute) == nullptr ? otherwise : values.empty() ? 0 : values.back();
}

float NodeProto::real(std::string_view attribute, float otherwise) const {
  const std::vector values = reals(attribute);
  return find(attribute) == nullptr ? otherwise : values.empty() ? 0 : values.back();
}

void NodeProto::set_integer(std::string_view attribute, Index value) {
  replace_attribute(*this, attribute, ValueKind::integer).add_int64(integer_field, value);
}

void NodeProto::set_integers(std::string_view attribute, const std::vector<Index>& values) {
  protozero::pbf_writer fields = replace_attribute(*this, attribute, ValueKind::integers);
  for (const Index value : values) fields.add_int64(integers_field, value);
}

void NodeProto::set_real(std::string_view attribute, float value) {
  replace_attribute(*this, attribute, ValueKind::real).add_float(real_field, value);
}

void NodeProto::set_text(std::string_view attribute, std::string_view value) {
  replace_attribute(*this, attribute, ValueKind::text).add_string(text_field, std::string(value));
}

void NodeProto::erase(std::string_view attribute) {
  std::erase_if(attributes, [&](const AttributeProto& each) { return each.name == attribute; });
}

}  // namespace falconet::onnx
