// The tools' one way to write JSON. It is slow to compile, so few files include it.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace falconet::tools {

using Json = nlohmann::ordered_json;

/// One line of ASCII, which is safe to print. Invalid UTF-8 becomes U+FFFD.
inline std::string to_text(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace falconet::tools
