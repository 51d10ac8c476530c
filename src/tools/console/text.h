// Splits, joins, escapes and parses strings.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace falconet::tools {

/// Empty text has no parts.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string replace_all(std::string_view text, std::string_view old, std::string_view replacement);
/// Changes only the letters of ASCII.
std::string lower_case(std::string text);

/// The text with control characters and invalid UTF-8 escaped, as in "\x1b".
/// Everything else stays as it is, so text that is already plain does not change.
std::string plain_text(std::string_view text);

/// The text as one word of a POSIX shell, in quotes if it needs them.
std::string shell_word(std::string_view text);

/// "12.3 MiB".
std::string format_bytes(std::int64_t bytes);

/// The whole of `text` as a number of zero or more, if it is one.
template <typename Integer>
std::optional<Integer> parse_count(std::string_view text) {
  Integer value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size() || value < 0) return std::nullopt;
  return value;
}

}  // namespace falconet::tools
