#include "onnx/wire.h"

#include <cstring>

namespace falconet::onnx {
namespace {

bool is_packed(const Message& message) {
  return message.wire_type() == protozero::pbf_wire_type::length_delimited;
}

template <typename T>
void append_packed_floats(Message& message, std::vector<T>& numbers) {
  const std::string_view bytes = get_bytes(message);
  if (bytes.size() % sizeof(T) != 0) throw protozero::invalid_length_exception();
  if (bytes.empty()) return;
  const std::size_t start = numbers.size();
  numbers.resize(start + bytes.size() / sizeof(T));
  std::memcpy(numbers.data() + start, bytes.data(), bytes.size());
}

}  // namespace

void append_numbers(Message& message, std::vector<std::int64_t>& numbers) {
  if (!is_packed(message)) return numbers.push_back(message.get_int64());
  for (const std::int64_t number : message.get_packed_int64()) numbers.push_back(number);
}

void append_numbers(Message& message, std::vector<float>& numbers) {
  if (!is_packed(message)) return numbers.push_back(message.get_float());
  append_packed_floats(message, numbers);
}

void append_numbers(Message& message, std::vector<double>& numbers) {
  if (!is_packed(message)) return numbers.push_back(message.get_double());
  append_packed_floats(message, numbers);
}

KeyValue read_key_value(std::string_view bytes) {
  KeyValue entry;
  for (Message message = open_message(bytes); message.next();) {
    switch (message.tag_and_type()) {
      case delimited(1): entry.key = get_bytes(message); break;
      case delimited(2): entry.value = get_bytes(message); break;
      default: message.skip();
    }
  }
  return entry;
}

}  // namespace falconet::onnx
