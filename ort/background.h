// The threads behind RunAsync.
#pragma once

#include <functional>

namespace falconet::ort {

/// Calls `job`, which must not throw, on another thread. Jobs start in the order that they came,
/// and at most one runs for each core. No thread is left once they are all done.
void run_in_background(std::function<void()> job);

}  // namespace falconet::ort
