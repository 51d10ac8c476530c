// What a supervisor and its worker process agree on. `compare` starts other builds as workers, so
// any change here needs a new version.
//
// The supervisor runs `falconet worker --protocol VERSION FLAGS... -- MODEL`. On a stream it sends
// requests, each a line "PHASE RUNS" with the phase as its number. Each gets one line back: a bench
// record of the one model after a failure or for Phase::report, and an empty line otherwise.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

namespace falconet::tools {

inline constexpr int worker_protocol_version = 1;

/// The slots of the handles that a worker starts with: on POSIX, descriptor numbers.
inline constexpr int worker_stream_slot = 3;
inline constexpr int worker_progress_slot = 4;

enum class Phase : std::uint8_t {
  load,
  first_run,
  warm_up,
  timing,     ///< Keeps the time of each run.
  profiling,  ///< Keeps the time of each layer.
  comparing,  ///< Keeps both.
  report,
};

constexpr std::string_view name_of(Phase phase) {
  constexpr std::array names{"load",      "first run", "warm-up", "timing",
                             "profiling", "comparing", "report"};
  return names.at(static_cast<std::size_t>(phase));
}

/// Memory that both processes share, so that it can be read after a crash or a hang.
struct WorkerProgress {
  std::atomic<std::int64_t> runs_finished;
  /// The node last entered. The supervisor reads it only once the worker is dead.
  std::uint32_t node_length;
  std::array<char, 1024> node;
};

}  // namespace falconet::tools
