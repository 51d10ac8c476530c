#include "tools/measure/supervisor.h"

#include <algorithm>
#include <chrono>

namespace falconet::tools {
namespace {

using std::chrono_literals::operator""ms;

// How often progress is shown. Waking more often would disturb the timings.
constexpr std::chrono::milliseconds tick = 200ms;

// The worker's own deadline gives the better report, so it gets this long to act first.
constexpr std::chrono::milliseconds grace = 1000ms;

std::vector<std::string> worker_arguments(const WorkerJob& job) {
  std::vector<std::string> arguments = to_flags(with_default_timeout(job.setup));
  arguments.insert(arguments.begin(),
                   {"worker", message("--protocol={}", worker_protocol_version)});
  std::ranges::copy(job.tokens.flags(), std::back_inserter(arguments));
  arguments.insert(arguments.end(), {"--", job.model.string()});
  return arguments;
}

// The timeout bounds the prompt and each generated token apart.
double longest_run_seconds(const WorkerJob& job) {
  return *with_default_timeout(job.setup).timeout_seconds * (1.0 + job.tokens.generated);
}

}  // namespace

Supervisor::Supervisor(const WorkerJob& job, Console& console)
    : name_(job.name),
      hardware_(job.hardware),
      timeout_seconds_(longest_run_seconds(job)),
      console_(console),
      worker_(job.program, worker_arguments(job)) {
  request(Phase::load, 0);
  request(Phase::first_run, 1);
}

void Supervisor::request(Phase phase, std::int64_t runs) {
  if (measurement_.failure) return;
  const std::optional<std::string> reply = await_reply(phase, runs);
  if (!reply) {
    record_crash_or_hang(phase);
  } else if (!reply->empty()) {
    measurement_ = decode_record(*reply).models.at(0);
    check_hardware();
  }
  measurement_.name = name_;
}

const Measurement& Supervisor::report() {
  request(Phase::report, 0);
  return measurement_;
}

std::optional<std::string> Supervisor::await_reply(Phase phase, std::int64_t runs) {
  const std::atomic<std::int64_t>& runs_finished = worker_.progress().runs_finished;
  const std::int64_t runs_before = runs_finished;
  LineChannel& channel = worker_.channel();
  channel.send(message("{} {}\n", static_cast<int>(phase), runs));

  // Silence is counted in ticks and not by the clock, which keeps going while Ctrl-Z suspends both.
  const auto timeout = std::chrono::duration<double>(timeout_seconds_) + grace;
  std::int64_t runs_seen = runs_before;
  for (auto silence = 0ms; silence < timeout && !channel.is_closed();) {
    console_.progress(message("{}: {}{}", name_, name_of(phase),
                              runs > 1 ? message(" {}/{}", runs_seen - runs_before, runs) : ""));
    if (auto reply = channel.receive(tick)) return reply;
    const std::int64_t runs_now = runs_finished;
    silence = runs_now == runs_seen ? silence + tick : 0ms;
    runs_seen = runs_now;
  }
  return std::nullopt;
}

// A name such as "opencl" is an index into a list of devices, which can differ between processes.
void Supervisor::check_hardware() {
  const SessionReport& session = measurement_.session;
  if (has_failed() || hardware_.empty() || !session.gpu) return;
  if (session.gpu->hardware == hardware_) return;
  measurement_.failure = {
      "error", std::string(name_of(Phase::load)), "",
      message("the device {} is {} here, but {} in the worker process, which finds other drivers",
              session.device, quote(hardware_), quote(session.gpu->hardware))};
  measurement_.samples.clear();
}

void Supervisor::record_crash_or_hang(Phase phase) {
  Failure& failure = measurement_.failure.emplace();
  failure.phase = name_of(phase);
  if (worker_.channel().is_closed()) {
    failure.kind = "crash";
    failure.message = "the worker process " + worker_.process().finish();
  } else {
    failure.kind = "hang";
    failure.message =
        message("the worker process {} and gave no answer within {} s, so it was killed",
                worker_.process().is_stopped() ? "was stopped by a signal" : "overran its deadline",
                timeout_seconds_);
    worker_.process().finish();
  }
  const WorkerProgress& last = worker_.progress();
  failure.node.assign(last.node.data(), std::min<std::size_t>(last.node_length, last.node.size()));
}

}  // namespace falconet::tools
