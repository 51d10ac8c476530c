#include "tools/console.h"

#include <algorithm>
#include <array>
#include <utility>

namespace falconet::tools {
namespace {

constexpr std::string_view erase_line = "\r\x1b[K";
constexpr std::string_view wrapping_off = "\x1b[?7l";
constexpr std::string_view wrapping_on = "\x1b[?7h";

// One very long name should not push every other row's figures off the screen.
constexpr std::size_t widest_column = 56;

std::size_t code_points(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

// Invisible, yet part of ordinary spelling: three kinds of space, and the two joiners.
constexpr std::array<std::string_view, 5> harmless{"\u00A0", "\u202F", "\u3000", "\u200C",
                                                   "\u200D"};

// As `printable` does, less the escapes for quotes and backslashes.
std::string escape(std::string_view text) {
  const std::string escaped = printable(text);
  std::string result;
  for (std::size_t index = 0; index < escaped.size(); ++index) {
    if (escaped[index] == '\\' && (escaped[index + 1] == '"' || escaped[index + 1] == '\\'))
      ++index;
    result += escaped[index];
  }
  return result;
}

}  // namespace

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

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string result;
  for (const std::string& part : parts) {
    if (&part != &parts.front()) result += separator;
    result += part;
  }
  return result;
}

std::string format_bytes(std::int64_t bytes) {
  constexpr double kibibyte = 1024;
  const double kibibytes = static_cast<double>(bytes) / kibibyte;
  if (kibibytes < kibibyte) return message("{:.1f} KiB", kibibytes);
  const double mebibytes = kibibytes / kibibyte;
  if (mebibytes < kibibyte) return message("{:.1f} MiB", mebibytes);
  return message("{:.1f} GiB", mebibytes / kibibyte);
}

Table::Table(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    aligns_right_.push_back(heading.starts_with('>'));
    if (aligns_right_.back()) heading.erase(0, 1);
  }
  add(std::move(headings));
}

void Table::add(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = plain_text(cell);
  rows_.push_back(std::move(cells));
}

std::vector<std::string> Table::lines() const {
  std::vector<std::size_t> widths(aligns_right_.size());
  for (const std::vector<std::string>& row : rows_) {
    const std::size_t measured = row.size() == widths.size() ? row.size() : row.size() - 1;
    for (std::size_t column = 0; column < measured; ++column) {
      widths[column] = std::max(widths[column], std::min(code_points(row[column]), widest_column));
    }
  }

  std::vector<std::string> lines;
  for (std::vector<std::string> row : rows_) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      std::string& cell = row[column];
      const std::size_t gap = widths[column] - std::min(code_points(cell), widths[column]);
      cell.insert(aligns_right_[column] ? 0 : cell.size(), gap, ' ');
    }
    std::string& line = lines.emplace_back(join(row, "  "));
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return lines;
}

void Console::print(const Table& table) {
  for (const std::string& line : table.lines()) write_line(results_, line);
}

void Console::note(std::string_view text) {
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    write_line(messages_, text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

void Console::progress(std::string_view text) {
  if (!is_terminal_) return;
  // A line that wrapped could not be erased.
  messages_ << message("{}{}{}{}", erase_line, wrapping_off, plain_text(text), wrapping_on)
            << std::flush;
  shows_progress_ = true;
}

void Console::write_line(std::ostream& stream, std::string_view line) {
  if (std::exchange(shows_progress_, false)) messages_ << erase_line << std::flush;
  stream << plain_text(line) << '\n' << std::flush;
}

}  // namespace falconet::tools
