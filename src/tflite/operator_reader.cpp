#include "tflite/operator_reader.h"

#include <flatbuffers/flexbuffers.h>

#include <algorithm>
#include <array>

#include "core/element.h"
#include "core/fail.h"

namespace falconet::tflite {
namespace {

using Attributes = std::vector<Attribute>;

AttributeValue read_option(const Table& table, int number, const Option& option) {
  switch (option.type) {
    case Option::Type::real: return table[Field<float>{number}];
    case Option::Type::byte: return Index{table[Field<std::uint8_t>{number}]};
    case Option::Type::integers: {
      const Integers values = table[Field<Integers>{number}];
      return std::vector<Index>(values.begin(), values.end());
    }
    default:
      return Index{table.has(number) ? table[Field<std::int32_t>{number}] : option.otherwise};
  }
}

// A field from a newer schema becomes an attribute that no operator reads, and so is refused.
Attributes read_options(const Table& entry, const Options& options) {
  if (options.fields.empty()) return {};
  const bool is_given = entry[OperatorTable::options_type] == options.type;
  const Table table = is_given ? entry[OperatorTable::options] : entry.absent();
  Attributes attributes;
  int number = 0;
  for (const Option& option : options.fields) {
    if (option.type != Option::Type::hint) {
      attributes.push_back({std::string(option.name), read_option(table, number, option)});
    }
    ++number;
  }
  constexpr int most_new_fields = 16;
  for (const int end = number + most_new_fields; number < end; ++number) {
    if (table.has(number)) attributes.push_back({message("option {}", number), {}});
  }
  return attributes;
}

// MediaPipe's operators store the start of one of LiteRT's C structs, whose members take four bytes
// each. There, SAME padding is 1 and VALID is 2, where the schema has 0 and 1.
Attributes read_struct(Blob bytes, std::size_t count) {
  constexpr std::array<std::string_view, 6> members = {"padding",  "stride_w", "stride_h",
                                                       "filter_w", "filter_h", "activation"};
  std::array<std::int32_t, members.size()> values{};
  if (bytes.size() < count * sizeof(values[0])) {
    fail(ErrorCode::invalid_model, "its options have only {} bytes", bytes.size());
  }
  std::memcpy(values.data(), bytes.data(), count * sizeof(values[0]));
  Attributes attributes;
  for (std::size_t i = 0; i < count; ++i) {
    attributes.push_back({std::string(members.at(i)), Index{values.at(i)} - (i == 0 ? 1 : 0)});
  }
  return attributes;
}

// A FlexBuffer map of numbers. Converters differ on whether a whole number is a float.
Attributes read_detection_options(Blob bytes) {
  constexpr std::size_t most_bytes = 4096;  // The dozen options take about 250.
  constexpr std::array<const char*, 5> integers = {"max_detections", "max_classes_per_detection",
                                                   "detections_per_class", "num_classes",
                                                   "use_regular_nms"};
  constexpr std::array<const char*, 6> reals = {
      "nms_score_threshold", "nms_iou_threshold", "y_scale", "x_scale", "h_scale", "w_scale"};
  // The copy is aligned, and ends in a zero even if the last key does not.
  alignas(std::uint64_t) std::array<std::uint8_t, most_bytes + 1> copy{};
  const std::size_t size = bytes.size() <= most_bytes ? bytes.size() : 0;
  std::ranges::transform(bytes.first(size), copy.begin(), std::to_integer<std::uint8_t>);
  std::vector<std::uint8_t> visited;  // Keeps the verifier's time linear.
  if (!flexbuffers::VerifyBuffer(copy.data(), size, &visited)) {
    fail(ErrorCode::invalid_model, "its options are malformed");
  }
  const flexbuffers::Map map = flexbuffers::GetRoot(copy.data(), size).AsMap();
  Attributes attributes;
  for (const char* key : integers) {
    const flexbuffers::Reference value = map[key];
    if (!value.IsNumeric() && !value.IsBool()) continue;
    attributes.push_back({key, cast_element<Index>(value.AsDouble())});
  }
  for (const char* key : reals) {
    if (map[key].IsNumeric()) attributes.push_back({key, map[key].AsFloat()});
  }
  return attributes;
}

GraphNode read_custom(std::string_view name, Blob options) {
  GraphNode node = node_of_type(name);
  if (name == "Convolution2DTransposeBias") {
    node.attributes = read_struct(options, 3);
  } else if (name == "MaxPoolingWithArgmax2D" || name == "MaxUnpooling2D") {
    node.attributes = read_struct(options, 6);
  } else if (name == "TFLite_Detection_PostProcess") {
    node.attributes = read_detection_options(options);
  } else {
    node.domain += ".custom";  // Its name may be that of a built-in operator.
  }
  return node;
}

}  // namespace

GraphNode node_of_type(std::string_view type) {
  GraphNode node{};
  node.info.op_type = type;
  node.domain = tflite_domain;
  node.opset = schema_version;
  return node;
}

GraphNode onnx_node(std::string_view type, std::vector<NameId> inputs) {
  constexpr std::int64_t opset = 16;
  GraphNode node{};
  node.info.op_type = type;
  node.opset = opset;
  node.inputs = std::move(inputs);
  return node;
}

BareNode read_operator(const Table& model, const Table& entry) {
  const Table code = model[ModelTable::operator_codes].at(entry[OperatorTable::code], "operator");
  const std::int32_t number =
      std::max<std::int32_t>(code[OperatorCodeTable::short_code], code[OperatorCodeTable::code]);
  if (number < 0 || number >= std::ssize(builtins())) {
    return {node_of_type(message("BUILTIN_{}", number))};
  }
  const Builtin& builtin = builtins()[static_cast<std::size_t>(number)];
  if (builtin.role == Role::custom) {
    return {
        read_custom(code[OperatorCodeTable::custom_name], entry[OperatorTable::custom_options])};
  }
  GraphNode node = node_of_type(builtin.name);
  node.attributes = read_options(entry, builtin.options);
  if (builtin.role == Role::composite) {
    const Index subgraph = entry[OperatorTable::more_options][CompositeTable::subgraph];
    node.attributes.push_back({"subgraph", subgraph});
  }
  return {std::move(node), builtin.role};
}

}  // namespace falconet::tflite
