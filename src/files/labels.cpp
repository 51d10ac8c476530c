#include "files/labels.h"

#include <algorithm>

#include "core/fail.h"

namespace falconet::files {
namespace {

std::string_view trimmed(std::string_view line) {
  constexpr std::string_view blanks = " \t";
  line.remove_prefix(std::min(line.find_first_not_of(blanks), line.size()));
  return line.substr(0, line.find_last_not_of(blanks) + 1);
}

}  // namespace

std::vector<std::string> decode_labels(std::string_view content) {
  if (content.find('\0') != std::string_view::npos) {
    fail(ErrorCode::invalid_argument, "this is UTF-16 or binary; save the labels as UTF-8 text");
  }
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (content.starts_with(byte_order_mark)) content.remove_prefix(byte_order_mark.size());

  std::vector<std::string> labels;
  while (!content.empty()) {
    const std::size_t end = std::min(content.find_first_of("\r\n"), content.size());
    labels.emplace_back(trimmed(content.substr(0, end)));
    content.remove_prefix(end);
    content.remove_prefix(content.starts_with("\r\n") ? 2
                                                      : std::min<std::size_t>(content.size(), 1));
  }
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  if (labels.empty()) fail(ErrorCode::invalid_argument, "there are no labels in this file");
  return labels;
}

}  // namespace falconet::files
