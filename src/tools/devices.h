// `falconet devices`: what this machine offers.
#pragma once

#include "tools/console.h"
#include "tools/status.h"

namespace falconet::tools {

Status devices(Console& console);

}  // namespace falconet::tools
