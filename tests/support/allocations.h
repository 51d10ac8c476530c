// Counts the test program's allocations, on all threads.
#pragma once

#include <cstdint>

namespace falconet::testing {

std::int64_t allocation_count();

}  // namespace falconet::testing
