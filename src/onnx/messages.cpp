#include "onnx/messages.h"

#include <optional>

#include "core/fail.h"
#include "core/limits.h"
#include "graph/element_type.h"
#include "onnx/wire.h"

namespace falconet::onnx {
namespace {

std::string_view get_domain(Message& message) {
  const std::string_view domain = get_bytes(message);
  return domain == "ai.onnx" ? "" : domain;
}

// The last occurrence of a nested message.
std::optional<std::string_view> find_message(std::string_view bytes, std::uint32_t field) {
  std::optional<std::string_view> found;
  Message message = open_message(bytes);
  while (message.next(field, protozero::pbf_wire_type::length_delimited)) {
    found = get_bytes(message);
  }
  return found;
}

void add_opset(std::string_view bytes, Opsets& opsets) {
  std::string domain;
  std::int64_t version = 0;
  for (Message message = open_message(bytes); message.next();) {
    switch (message.tag_and_type()) {
      case delimited(1): domain = get_domain(message); break;
      case varint(2): version = message.get_int64(); break;
      default: message.skip();
    }
  }
  opsets[domain] = version;
}

Dimension read_dimension(std::string_view bytes) {
  Dimension dimension;
  for (Message message = open_message(bytes); message.next();) {
    switch (message.tag_and_type()) {
      case varint(1): dimension.size = message.get_int64(); break;
      case delimited(2): dimension.name = get_bytes(message); break;
      case delimited(3): dimension.denotation = get_bytes(message); break;
      default: message.skip();
    }
  }
  // Some exporters write -1, or the name "?", for a size that is free.
  if (dimension.size.value_or(0) < 0) dimension.size.reset();
  if (dimension.name == "?") dimension.name.clear();
  return dimension;
}

void read_tensor_type(std::string_view bytes, ValueInfo& info) {
  if (const std::optional shape = find_message(bytes, 2)) {
    info.shape.emplace();
    Message message = open_message(*shape);
    while (message.next(1, protozero::pbf_wire_type::length_delimited)) {
      info.shape->push_back(read_dimension(get_bytes(message)));
    }
  }
  Message message = open_message(bytes);
  const bool has_type = message.next(1, protozero::pbf_wire_type::varint);
  info.dtype = dtype_from_onnx(has_type ? message.get_int64() : 0);
}

void read_type(std::string_view bytes, ValueInfo& info) {
  const auto unwrap = [&](std::uint32_t field) {
    const std::optional wrapper = find_message(bytes, field);
    if (wrapper) bytes = find_message(*wrapper, 1).value_or("");
    return wrapper.has_value();
  };
  info.is_optional = unwrap(9);
  info.is_sequence = unwrap(4);
  const std::optional tensor = find_message(bytes, 1);
  if (!tensor) fail(ErrorCode::unsupported, "its type is not a tensor or a sequence of tensors");
  read_tensor_type(*tensor, info);
}

}  // namespace

NodeMessage::NodeMessage(std::string_view bytes) {
  for (Message message = open_message(bytes); message.next();) {
    switch (message.tag_and_type()) {
      case delimited(1): inputs.push_back(get_bytes(message)); break;
      case delimited(2): outputs.push_back(get_bytes(message)); break;
      case delimited(3): name = get_bytes(message); break;
      case delimited(4): op_type = get_bytes(message); break;
      case delimited(5): attributes.push_back(get_bytes(message)); break;
      case delimited(7): domain = get_domain(message); break;
      case delimited(8): overload = get_bytes(message); break;
      default: message.skip();
    }
  }
  if (name.empty() && !outputs.empty()) name = outputs.front();
}

GraphMessage::GraphMessage(std::string_view bytes) {
  for (Message message = open_message(bytes); message.next();) {
    switch (message.tag_and_type()) {
      case delimited(1): nodes.push_back(get_bytes(message)); break;
      case delimited(2): name = get_bytes(message); break;
      case delimited(5): initializers.push_back(get_bytes(message)); break;
      case delimited(10): description = get_bytes(message); break;
      case delimited(11): inputs.push_back(get_bytes(message)); break;
      case delimited(12): outputs.push_back(get_bytes(message)); break;
      case delimited(15): sparse_initializers.push_back(get_bytes(message)); break;
      default: message.skip();
    }
  }
}

FunctionMessage::FunctionMessage(std::string_view bytes) : size(bytes.size()) {
  for (Message message = open_message(bytes); message.next();) {
    switch (message.tag_and_type()) {
      case delimited(1): name = get_bytes(message); break;
      case delimited(4): inputs.push_back(get_bytes(message)); break;
      case delimited(5): outputs.push_back(get_bytes(message)); break;
      case delimited(7): nodes.push_back(get_bytes(message)); break;
      case delimited(9): add_opset(get_bytes(message), opsets); break;
      case delimited(10): domain = get_domain(message); break;
      case delimited(11): default_attributes.push_back(get_bytes(message)); break;
      case delimited(13): overload = get_bytes(message); break;
      default: message.skip();
    }
  }
}

ModelMessage::ModelMessage(std::string_view bytes) {
  for (Message message = open_message(bytes); message.next();) {
    switch (message.tag_and_type()) {
      case varint(1): metadata.ir_version = message.get_int64(); break;
      case delimited(2): metadata.producer_name = get_bytes(message); break;
      case delimited(3): metadata.producer_version = get_bytes(message); break;
      case delimited(4): metadata.domain = get_bytes(message); break;
      case varint(5): metadata.model_version = message.get_int64(); break;
      case delimited(6): metadata.description = get_bytes(message); break;
      case delimited(7): graph = get_bytes(message); break;
      case delimited(8): add_opset(get_bytes(message), metadata.opsets); break;
      case delimited(14): {
        const KeyValue entry = read_key_value(get_bytes(message));
        metadata.properties[std::string(entry.key)] = entry.value;
        break;
      }
      case delimited(25):
        functions.emplace_back(get_bytes(message));
        check_limit(&Limits::nodes, std::ssize(functions), "the model's list of functions");
        break;
      default: message.skip();
    }
  }
}

ValueInfoMessage::ValueInfoMessage(std::string_view bytes)
    : name(find_message(bytes, 1).value_or("")) {
  info.name = name;
  try {
    read_type(find_message(bytes, 2).value_or(""), info);
  } catch (const Error& error) {
    unsupported = error.what();
  }
}

}  // namespace falconet::onnx
