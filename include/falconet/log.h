// Where the library's messages go. It never prints by itself.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "falconet/export.h"

namespace falconet {

enum class LogLevel : std::uint8_t { debug, info, warning };

using LogCallback = std::function<void(LogLevel, std::string_view message)>;

/// Sets the process's log callback; an empty one discards messages. Any thread may call it.
FALCONET_API void set_log_callback(LogCallback callback);

}  // namespace falconet
