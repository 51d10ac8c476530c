#include "tools/measure/worker_process.h"

#include <array>

#include "tools/platform/shared_memory.h"

namespace falconet::tools {

std::optional<std::string> LineChannel::receive(std::optional<std::chrono::milliseconds> timeout) {
  std::size_t end = 0;
  while ((end = received_.find('\n')) == std::string::npos) {
    std::array polled{platform::PolledStream{stream_, platform::PolledStream::Event::readable}};
    if (!platform::poll_streams(polled, timeout)) return {};
    const std::string bytes = stream_.read_some();
    is_closed_ = bytes.empty();
    if (is_closed_) return {};
    received_ += bytes;
  }
  std::string line = received_.substr(0, end);
  received_.erase(0, end + 1);
  return line;
}

std::shared_ptr<WorkerProgress> map_worker_progress(const platform::Handle& shared_memory) {
  return std::static_pointer_cast<WorkerProgress>(
      platform::map_shared_memory(shared_memory, sizeof(WorkerProgress)));
}

WorkerProcess::WorkerProcess(const std::filesystem::path& program,
                             std::vector<std::string> arguments) {
  platform::StreamPair streams;
  channel_ = LineChannel(std::move(streams.ours));
  const platform::Handle memory = platform::create_shared_memory(sizeof(WorkerProgress));
  progress_ = map_worker_progress(memory);

  // Whatever a driver prints in the worker must stay out of the results.
  const platform::Handle errors = platform::Handle::duplicate(platform::standard_error_slot);
  const std::array<platform::Redirection, 3> redirections{
      {{streams.theirs.handle(), worker_stream_slot},
       {memory, worker_progress_slot},
       {errors, platform::standard_output_slot}}};
  process_.emplace(program, std::move(arguments), redirections);
}

}  // namespace falconet::tools
