#include "tools/console/text.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "core/fail.h"

namespace falconet::tools {
namespace {

// Invisible characters that ordinary text needs: three kinds of space, and the two joiners.
constexpr std::array<std::string_view, 5> harmless{"\u00A0", "\u202F", "\u3000", "\u200C",
                                                   "\u200D"};

// As `printable` does, less the escapes for quotes and backslashes.
std::string escape(std::string_view text) {
  const std::string escaped = printable(text);
  std::string result;
  for (std::size_t index = 0; index < escaped.size(); ++index) {
    if (escaped[index] == '\\' && (escaped[index + 1] == '"' || escaped[index + 1] == '\\')) {
      ++index;
    }
    result += escaped[index];
  }
  return result;
}

}  // namespace

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t begin = 0; !text.empty() && begin <= text.size();) {
    const std::size_t end = std::min(text.find(separator, begin), text.size());
    parts.emplace_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string result;
  for (const std::string& part : parts) {
    if (&part != &parts.front()) result += separator;
    result += part;
  }
  return result;
}

std::string replace_all(std::string_view text, std::string_view old, std::string_view replacement) {
  std::string result;
  for (std::size_t found = text.find(old); found != text.npos; found = text.find(old)) {
    result.append(text.substr(0, found)).append(replacement);
    text.remove_prefix(found + old.size());
  }
  return result.append(text);
}

std::string lower_case(std::string text) {
  for (char& byte : text) byte = static_cast<char>(std::tolower(static_cast<unsigned char>(byte)));
  return text;
}

std::string plain_text(std::string_view text) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t index = 0; index < text.size(); ++index) {
    for (const std::string_view character : harmless) {
      if (!text.substr(index).starts_with(character)) continue;
      result.append(escape(text.substr(done, index - done))).append(character);
      done = index + character.size();
    }
  }
  return result + escape(text.substr(done));
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](char character) {
    return std::isalnum(static_cast<unsigned char>(character)) != 0 ||
           std::string_view("_-./:=").find(character) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  return "'" + replace_all(text, "'", R"('\'')") + "'";
}

std::string format_bytes(std::int64_t bytes) {
  constexpr double kibibyte = 1024;
  const double kibibytes = static_cast<double>(bytes) / kibibyte;
  if (kibibytes < kibibyte) return message("{:.1f} KiB", kibibytes);
  const double mebibytes = kibibytes / kibibyte;
  if (mebibytes < kibibyte) return message("{:.1f} MiB", mebibytes);
  return message("{:.1f} GiB", mebibytes / kibibyte);
}

}  // namespace falconet::tools
