// Lists of class names.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace falconet::files {

/// A label to a line, in UTF-8 with or without a byte order mark, and with any line ending.
/// Blank lines at the end are dropped. Any other stays, so that later labels keep their numbers.
std::vector<std::string> decode_labels(std::string_view content);

}  // namespace falconet::files
