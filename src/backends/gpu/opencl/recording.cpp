#include "backends/gpu/opencl/recording.h"

#include <cstring>

#include "backends/gpu/opencl/replay.h"

namespace falconet::gpu::opencl {
namespace {

// A phone's driver starts on nothing until it is flushed. This many kernels keep its GPU busy while
// the next are enqueued.
constexpr std::size_t kernels_per_flush = 16;

// A discrete GPU's driver overlaps its own copies, which beats landing and copying past this size.
constexpr std::size_t largest_landing = 3 << 20;

cl_mem handle_of(const Transfer& transfer) {
  return static_cast<const Buffer&>(*transfer.buffer).handle();
}

// Pinned host memory for a download. Into any other, a discrete GPU's driver waits for each one.
std::shared_ptr<std::byte> make_landing(const ContextPtr& context, std::size_t bytes) {
  if (context->shares_host_memory || bytes > largest_landing) return nullptr;
  return std::make_shared<Buffer>(context, bytes, /*in_host_memory=*/true)->map(0, bytes, true);
}

class QueueRecording final : public Recording {
 public:
  QueueRecording(ContextPtr context, Commands commands)
      : context_(std::move(context)), api_(context_->api), commands_(std::move(commands)) {
    for (const Dispatch& dispatch : commands_.dispatches)
      kernels_.emplace_back(*context_, dispatch);
    for (const Transfer& download : commands_.downloads) {
      landings_.push_back(make_landing(context_, download.bytes));
    }
    if (commands_.timed) {
      timed_queue_ = context_->make_queue(CL_QUEUE_PROFILING_ENABLE);
    } else if (kernels_.size() > 1) {
      replay_ = try_to_record(*context_, kernels_);
    }
  }

  void run(std::span<std::byte* const> host, DriverCalls& calls) override {
    const std::span destinations = host.subspan(commands_.uploads.size());
    try {
      enqueue_uploads(host);
      enqueue_kernels(calls);
      enqueue_downloads(destinations);
    } catch (...) {
      api_.clFinish(queue());  // What did get in still uses the host's memory.
      throw;
    }
    check(api_.clFinish(queue()), "run the kernels");
    for (std::size_t i = 0; i < landings_.size(); ++i) {
      if (landings_[i])
        std::memcpy(destinations[i], landings_[i].get(), commands_.downloads[i].bytes);
    }
    calls.dispatches += std::ssize(kernels_);
    calls.transfers += std::ssize(host);
    calls.waits += 1;
  }

  std::vector<std::chrono::nanoseconds> times() const override {
    std::vector<std::chrono::nanoseconds> times;
    for (const Owned<cl_event>& event : events_) {
      const auto at = [&](cl_profiling_info moment) {
        return query<cl_ulong>(api_.clGetEventProfilingInfo, event.get(), moment);
      };
      times.emplace_back(at(CL_PROFILING_COMMAND_END) - at(CL_PROFILING_COMMAND_START));
    }
    return times;
  }

 private:
  cl_command_queue queue() const { return (timed_queue_ ? timed_queue_ : context_->queue).get(); }

  void enqueue_uploads(std::span<std::byte* const> sources) const {
    for (std::size_t i = 0; const Transfer& upload : commands_.uploads) {
      check(api_.clEnqueueWriteBuffer(queue(), handle_of(upload), CL_FALSE, 0, upload.bytes,
                                      sources[i++], 0, nullptr, nullptr),
            "enqueue an upload");
    }
  }

  void enqueue_kernels(DriverCalls& calls) {
    if (replay_) return check(replay_->enqueue(), "enqueue the recorded kernels");
    events_.clear();
    for (std::size_t count = 0; const BoundKernel& kernel : kernels_) {
      cl_event event = nullptr;
      check(kernel.enqueue(api_, queue(), timed_queue_ ? &event : nullptr), "enqueue a kernel");
      if (event != nullptr) events_.emplace_back(event, api_.clReleaseEvent);
      if (context_->traits.is_mobile() && ++count % kernels_per_flush == 0) {
        check(api_.clFlush(queue()), "flush its queue");
        ++calls.flushes;
      }
    }
  }

  void enqueue_downloads(std::span<std::byte* const> destinations) const {
    for (std::size_t i = 0; i < destinations.size(); ++i) {
      const Transfer& download = commands_.downloads[i];
      check(api_.clEnqueueReadBuffer(queue(), handle_of(download), CL_FALSE, 0, download.bytes,
                                     landings_[i] ? landings_[i].get() : destinations[i], 0,
                                     nullptr, nullptr),
            "enqueue a download");
    }
  }

  ContextPtr context_;
  const Api& api_;
  Commands commands_;
  std::vector<BoundKernel> kernels_;
  std::vector<std::shared_ptr<std::byte>> landings_;  // For each download, if it has one.
  std::unique_ptr<Replay> replay_;
  Owned<cl_command_queue> timed_queue_{nullptr, nullptr};
  std::vector<Owned<cl_event>> events_;
};

}  // namespace

std::unique_ptr<Recording> make_recording(ContextPtr context, Commands commands) {
  return std::make_unique<QueueRecording>(std::move(context), std::move(commands));
}

}  // namespace falconet::gpu::opencl
