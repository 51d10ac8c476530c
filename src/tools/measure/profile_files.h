// Writes a profile as an HTML page or as a trace.
#pragma once

#include <string>

#include "tools/measure/layer_profile.h"

namespace falconet::tools {

/// One HTML page that loads nothing else.
std::string encode_page(const LayerProfile& profile);

/// The timeline in the Trace Event Format, which Perfetto opens.
std::string encode_trace(const LayerProfile& profile);

}  // namespace falconet::tools
