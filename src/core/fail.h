// Throwing errors with formatted messages.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "falconet/dtype.h"
#include "falconet/error.h"
#include "falconet/shape.h"

namespace falconet {

// Out of line, so that the code that formats and throws is compiled once.
std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);
[[noreturn]] void fail_with_arguments(ErrorCode code, fmt::string_view pattern,
                                      fmt::format_args arguments);

/// Like fmt::format. Shapes and DTypes can be arguments.
template <typename... Arguments>
std::string message(fmt::format_string<const Arguments&...> pattern,
                    const Arguments&... arguments) {
  return format_arguments(pattern, fmt::make_format_args(arguments...));
}

template <typename... Arguments>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<const Arguments&...> pattern,
                       const Arguments&... arguments) {
  fail_with_arguments(code, pattern, fmt::make_format_args(arguments...));
}

/// Throws ErrorCode::invalid_argument with the message unless the condition holds.
template <typename... Arguments>
void require(bool holds, fmt::format_string<const Arguments&...> pattern,
             const Arguments&... arguments) {
  if (!holds) fail(ErrorCode::invalid_argument, pattern, arguments...);
}

/// Checks an invariant of Falconet's own, in every build type.
inline void ensure(bool holds, std::string_view invariant) {
  if (!holds) fail(ErrorCode::internal, "internal error, please report it: {}", invariant);
}

/// Text from a file or a user in double quotes, with control characters and invalid UTF-8 escaped.
std::string quote(std::string_view text);

/// The same without the quotes.
std::string printable(std::string_view text);

/// Formats a type by its `to_string`, and takes no format specifiers.
struct ToStringFormatter {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }

  template <typename T>
  auto format(const T& value, fmt::format_context& context) const {
    auto out = context.out();
    for (const char character : to_string(value)) *out++ = character;
    return out;
  }
};

}  // namespace falconet

template <>
struct fmt::formatter<falconet::AxisList> : falconet::ToStringFormatter {};
template <>
struct fmt::formatter<falconet::DType> : falconet::ToStringFormatter {};
