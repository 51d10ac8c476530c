// The functions that each file serves.
#pragma once

#include <vector>

#include "boundary.h"

namespace falconet::ort {

using Entries = std::vector<Entry>;

Entries allocator_entries();
Entries binding_entries();
Entries environment_entries();
Entries metadata_entries();
Entries run_option_entries();
Entries session_entries();
Entries session_option_entries();
Entries status_entries();
Entries type_entries();
Entries value_entries();

}  // namespace falconet::ort
