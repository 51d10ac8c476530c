#include "core/fail.h"

#include <fmt/format.h>

namespace falconet {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

std::string quote(std::string_view text) {
  return message("{:?}", text);
}

}  // namespace falconet
