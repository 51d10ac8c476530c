// The library's version.
#pragma once

#include <string_view>

#include "falconet/export.h"

namespace falconet {

/// "major.minor.patch".
FALCONET_API std::string_view version();

}  // namespace falconet
