// Sending a message to the user's log callback.
#pragma once

#include "falconet/log.h"

namespace falconet {

void log_message(LogLevel level, std::string_view text);

}  // namespace falconet
