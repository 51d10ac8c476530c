// Reading protobuf fields, whose numbers here are those of onnx.proto.
//
// Readers switch on a field's number and wire type together, so one of an unexpected type is
// skipped like an unknown one. Damage throws protozero::exception.
#pragma once

#include <protozero/pbf_reader.hpp>

#include <cstdint>
#include <string_view>
#include <vector>

namespace falconet::onnx {

using Message = protozero::pbf_reader;

constexpr std::uint32_t varint(std::uint32_t field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::varint);
}

/// A string, a message, or a packed list of numbers.
constexpr std::uint32_t delimited(std::uint32_t field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::length_delimited);
}

constexpr std::uint32_t fixed32(std::uint32_t field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::fixed32);
}

constexpr std::uint32_t fixed64(std::uint32_t field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::fixed64);
}

inline Message open_message(std::string_view bytes) {
  return {bytes.data(), bytes.size()};
}

inline std::string_view get_bytes(Message& message) {
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

/// Appends the current field, one number or a packed list of them, to `numbers`.
void append_numbers(Message& message, std::vector<std::int64_t>& numbers);
void append_numbers(Message& message, std::vector<float>& numbers);
void append_numbers(Message& message, std::vector<double>& numbers);

struct KeyValue {
  std::string_view key;
  std::string_view value;
};

/// Reads a StringStringEntryProto.
KeyValue read_key_value(std::string_view bytes);

}  // namespace falconet::onnx
