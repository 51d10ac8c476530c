// ONNX's structural messages, split into fields. Nested messages and names stay in the file.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "falconet/model.h"

namespace falconet::onnx {

using ByteStrings = std::vector<std::string_view>;
using Opsets = std::map<std::string, std::int64_t>;

struct NodeMessage {
  explicit NodeMessage(std::string_view bytes);

  std::string_view name;
  std::string_view op_type;
  std::string_view domain;  ///< Empty for the default one, however the file spells it.
  std::string_view overload;
  ByteStrings inputs;
  ByteStrings outputs;
  ByteStrings attributes;
};

struct GraphMessage {
  explicit GraphMessage(std::string_view bytes);

  std::string_view name;
  std::string_view description;
  ByteStrings nodes;
  ByteStrings initializers;
  ByteStrings sparse_initializers;
  ByteStrings inputs;
  ByteStrings outputs;
};

struct FunctionMessage {
  explicit FunctionMessage(std::string_view bytes);

  std::size_t size;  ///< In the file, in bytes.
  std::string_view name;
  std::string_view domain;
  std::string_view overload;
  ByteStrings inputs;
  ByteStrings outputs;
  ByteStrings default_attributes;
  ByteStrings nodes;
  Opsets opsets;
};

struct ModelMessage {
  explicit ModelMessage(std::string_view bytes);

  ModelMetadata metadata;
  std::string_view graph;
  std::vector<FunctionMessage> functions;
};

struct ValueInfoMessage {
  explicit ValueInfoMessage(std::string_view bytes);

  std::string_view name;
  ValueInfo info;
  /// Why Falconet cannot represent the declared type, if it cannot.
  std::string unsupported;
};

}  // namespace falconet::onnx
