#include "tools/measure/worker.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <optional>
#include <sstream>

#include "core/fail.h"
#include "core/snapshot.h"
#include "falconet/version.h"
#include "tools/measure/record.h"
#include "tools/measure/worker_process.h"
#include "tools/runner.h"

namespace falconet::tools {
namespace {

std::string hash_of(const std::filesystem::path& path) {
  constexpr std::uint64_t piece_bytes = 1 << 18;
  const Snapshot file(path);
  XXH3_state_t state;
  XXH3_INITSTATE(&state);
  XXH3_128bits_reset(&state);
  for (std::uint64_t offset = 0; offset < file.size(); offset += piece_bytes) {
    const Bytes piece = file.read(offset, std::min(piece_bytes, file.size() - offset));
    XXH3_128bits_update(&state, piece.data.data(), piece.data.size());
  }
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return message("xxh128:{:016x}{:016x}", hash.high64, hash.low64);
}

// Leaves the name of each node where the supervisor can find it.
class Trail : public RunObserver {
 public:
  void node_entered(const NodeInfo& node) override { mark(node.name); }
  bool wants_times() const override { return false; }
  void step_started(const StepInfo& step) override {
    if (!step.nodes.empty()) mark(step.nodes.front().name);
  }

  void mark(std::string_view name) {
    whereabouts_->node_length = name.copy(whereabouts_->node.data(), whereabouts_->node.size());
  }
  void count_run() { ++whereabouts_->runs_finished; }

 private:
  std::shared_ptr<Whereabouts> whereabouts_ = map_whereabouts(worker_whereabouts);
};

class Worker {
 public:
  explicit Worker(const WorkerRequest& request) : request_(request) {}

  std::string answer(Phase phase, std::int64_t runs) {
    trail_.mark("");
    const auto note_failure = [&](const char* kind, const std::string& node, const char* text) {
      measurement_.failure = {kind, std::string(name_of(phase)), node, text};
    };
    try {
      work(phase, runs);
    } catch (const Error& error) {
      note_failure(error.code() == ErrorCode::timeout ? "timeout" : "error", error.node(),
                   error.what());
    } catch (const std::bad_alloc&) {
      note_failure("error", "", "out of memory");
    }
    if (phase != Phase::report && !measurement_.failure) return "\n";
    return encode_record({std::string(version()), {}, {measurement_}});
  }

 private:
  void work(Phase phase, std::int64_t runs) {
    if (phase == Phase::load) return load();
    ensure(runner_.has_value(), "a worker loads before anything else");
    if (phase == Phase::report) return complete_measurement();
    const bool keeps_layers = phase == Phase::profiling || phase == Phase::comparing;
    const bool keeps_samples = phase == Phase::timing || phase == Phase::comparing;
    for (std::int64_t run = 0; run < runs; ++run) {
      const double milliseconds = keeps_layers ? record() : runner_->run(&trail_);
      if (keeps_samples) measurement_.samples.push_back(milliseconds);
      if (phase == Phase::first_run) measurement_.first_run_milliseconds = milliseconds;
      trail_.count_run();
    }
    // The calls of a plain run are those that count.
    if (phase != Phase::profiling) measurement_.session = runner_->session().report();
  }

  // Clocking a GPU's steps changes how they are submitted, so the whole is timed in a run apart.
  double record() {
    const double milliseconds = recorder_.record(*runner_);
    if (runner_->session().device().hardware().empty()) return milliseconds;
    return recorder_.correct_whole(runner_->run(&trail_));
  }

  void load() {
    const Stopwatch opening;
    const Model model = Model::open(request_.model);
    const double open_milliseconds = opening.milliseconds();

    const Feeds feeds = make_feeds(model, request_.setup.inputs);
    measurement_.notes = feeds.notes;
    for (const auto& [name, tensor] : feeds.tensors) {
      measurement_.inputs.push_back({name, std::string(to_string(tensor.dtype())), tensor.shape()});
    }

    const Stopwatch preparing;
    runner_.emplace(Session(model, session_options(request_.setup)), feeds.tensors,
                    run_options(request_.setup));
    runner_->prepare(&trail_);
    measurement_.load_milliseconds = open_milliseconds + preparing.milliseconds();
    measurement_.session = runner_->session().report();
  }

  void complete_measurement() {
    measurement_.times = recorder_.times();
    measurement_.temperature = temperature();
    if (measurement_.hash.empty()) {
      // In this order and once, since hashing brings the whole file into memory.
      measurement_.peak_memory_bytes = peak_memory_bytes();
      measurement_.hash = hash_of(request_.model);
    }
  }

  const WorkerRequest& request_;
  Trail trail_;
  LayerRecorder recorder_{&trail_};
  std::optional<Runner> runner_;
  Measurement measurement_;
};

}  // namespace

Status serve_as_worker(const WorkerRequest& request) {
  if (request.protocol != worker_protocol_version) {
    fail(ErrorCode::invalid_argument,
         "this build's workers speak version {}, not {}; compare the two builds' records instead",
         worker_protocol_version, request.protocol);
  }
  Worker worker(request);
  Channel channel{Descriptor(worker_socket)};
  while (!channel.is_closed()) {
    int phase = 0;
    std::int64_t runs = 0;
    if (std::istringstream(channel.receive().value_or("")) >> phase >> runs) {
      channel.send(worker.answer(static_cast<Phase>(phase), runs));
    }
  }
  return Status::fine;
}

}  // namespace falconet::tools
