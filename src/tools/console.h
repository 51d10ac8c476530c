// What the tools print. All of it passes through here, so that no name in a model can steer the
// terminal.
#pragma once

#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "core/fail.h"

namespace falconet::tools {

/// The text with control characters and invalid UTF-8 spelled out, as in "\x1b".
/// Everything else stays as it is, so text that is already plain does not change.
std::string plain_text(std::string_view text);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// "12.3 MiB".
std::string format_bytes(std::int64_t bytes);

class Table {
 public:
  /// A heading that starts with '>' aligns its column to the right.
  explicit Table(std::vector<std::string> headings);

  /// A row may be short, in which case its last cell runs on without widening its column.
  void add(std::vector<std::string> cells);

  std::vector<std::string> lines() const;

 private:
  std::vector<bool> aligns_right_;
  std::vector<std::vector<std::string>> rows_;
};

class Console {
 public:
  /// Passing progress is shown only where `messages` is a terminal.
  Console(std::ostream& results, std::ostream& messages, bool is_terminal)
      : results_(results), messages_(messages), is_terminal_(is_terminal) {}

  /// Prints one line of results.
  template <typename... Arguments>
  void print(fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
    write_line(results_, message(pattern, arguments...));
  }
  void print(const Table& table);
  void blank_line() { write_line(results_, ""); }

  /// A remark or an error, kept apart from the results. It may have several lines.
  void note(std::string_view text);

  /// A line that the next one replaces.
  void progress(std::string_view text);

 private:
  void write_line(std::ostream& stream, std::string_view line);

  std::ostream& results_;
  std::ostream& messages_;
  bool is_terminal_;
  bool shows_progress_ = false;
};

}  // namespace falconet::tools
