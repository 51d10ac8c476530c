#include "backends/gpu/opencl/replay.h"

#include <algorithm>
#include <limits>

#include "core/fail.h"
#include "core/log.h"

namespace falconet::gpu::opencl {
namespace {

// Both extensions are declared here, because the headers that have them differ between versions.
// Command buffers changed most of their functions in 0.9.5, but none of these five.
using Recorded = void*;
using Release = cl_int(Recorded);

template <typename Function>
Function* extension(const Context& context, const char* name) {
  auto* function = context.extension<Function>(name);
  check(function != nullptr ? CL_SUCCESS : CL_INVALID_OPERATION, "give an extension's function");
  return function;
}

class CommandBuffer final : public Replay {
 public:
  CommandBuffer(const Context& context, std::span<const BoundKernel> kernels)
      : queue_(context.queue.get()),
        enqueue_(extension<Enqueue>(context, "clEnqueueCommandBufferKHR")),
        commands_(create("record", extension<Release>(context, "clReleaseCommandBufferKHR"),
                         extension<Create>(context, "clCreateCommandBufferKHR"), 1U, &queue_,
                         nullptr)) {
    auto* const add = extension<Add>(context, "clCommandNDRangeKernelKHR");
    std::vector<cl_uint> points(kernels.size());
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      const BoundKernel& bound = kernels[i];
      check(add(commands_.get(), nullptr, nullptr, bound.kernel.get(), 1, nullptr,
                &bound.all_threads, &bound.group_threads, i > 0 ? 1 : 0,
                i > 0 ? &points[i - 1] : nullptr, &points[i], nullptr),
            "record");
    }
    check(extension<Release>(context, "clFinalizeCommandBufferKHR")(commands_.get()), "record");
  }

  cl_int enqueue() const override {
    return enqueue_(0, nullptr, commands_.get(), 0, nullptr, nullptr);
  }

 private:
  using Create = Recorded(cl_uint, const cl_command_queue*, const void*, cl_int*);
  using Add = cl_int(Recorded, cl_command_queue, const void*, cl_kernel, cl_uint,
                     const std::size_t*, const std::size_t*, const std::size_t*, cl_uint,
                     const cl_uint*, cl_uint*, void*);
  using Enqueue = cl_int(cl_uint, cl_command_queue*, Recorded, cl_uint, const cl_event*, cl_event*);

  cl_command_queue queue_;
  Enqueue* enqueue_;
  Owned<Recorded> commands_;
};

class QualcommRecording final : public Replay {
 public:
  QualcommRecording(const Context& context, std::span<const BoundKernel> kernels)
      : queue_(context.queue.get()),
        enqueue_(extension<Enqueue>(context, "clEnqueueRecordingQCOM")),
        recorder_(context.make_queue(recordable)),
        commands_(create("record", extension<Release>(context, "clReleaseRecordingQCOM"),
                         extension<Create>(context, "clNewRecordingQCOM"), recorder_.get())) {
    for (const BoundKernel& bound : kernels) {
      check(bound.enqueue(context.api, recorder_.get(), nullptr), "record");
    }
    check(extension<Release>(context, "clEndRecordingQCOM")(commands_.get()), "record");
  }

  cl_int enqueue() const override {
    return enqueue_(queue_, commands_.get(), 0, nullptr, 0, nullptr, 0, nullptr, 0, nullptr, 0,
                    nullptr, nullptr);
  }

 private:
  static constexpr cl_command_queue_properties recordable = 1U << 30U;

  using Create = Recorded(cl_command_queue, cl_int*);
  // Four lists of changes to the recording come before the events.
  using Enqueue = cl_int(cl_command_queue, Recorded, std::size_t, const void*, std::size_t,
                         const void*, std::size_t, const void*, std::size_t, const void*, cl_uint,
                         const cl_event*, cl_event*);

  cl_command_queue queue_;
  Enqueue* enqueue_;
  Owned<cl_command_queue> recorder_;
  Owned<Recorded> commands_;
};

}  // namespace

BoundKernel::BoundKernel(const Context& context, const Dispatch& dispatch)
    : kernel(static_cast<const CompiledProgram&>(*dispatch.kernel).instantiate()) {
  const KernelSource& source = static_cast<const CompiledProgram&>(*dispatch.kernel).source();
  group_threads = static_cast<std::size_t>(source.threads);
  all_threads = group_threads * static_cast<std::size_t>(dispatch.groups);
  cl_uint argument = 0;
  const auto set = [&](std::size_t bytes, const void* value) {
    check(context.api.clSetKernelArg(kernel.get(), argument++, bytes, value), "bind an argument");
  };
  for (const Binding& binding : source.bindings) {
    const auto& buffer = static_cast<const Buffer&>(*dispatch.buffers[argument]);
    cl_mem memory = binding.form == Binding::Form::image
                        ? images.emplace_back(buffer.as_image(binding.stored)).get()
                        : buffer.handle();
    set(sizeof(cl_mem), static_cast<const void*>(&memory));
  }
  for (std::size_t i = 0; i < dispatch.sizes.size(); i += 4)
    set(sizeof(cl_int4), &dispatch.sizes[i]);
}

cl_int BoundKernel::enqueue(const Api& api, cl_command_queue queue, cl_event* event) const {
  return api.clEnqueueNDRangeKernel(queue, kernel.get(), 1, nullptr, &all_threads, &group_threads,
                                    0, nullptr, event);
}

std::size_t most_recorded_kernels(const Context& context) {
  constexpr cl_device_info qualcomm_most = 0x41DE;  // CL_DEVICE_RECORDABLE_QUEUE_MAX_SIZE
  constexpr cl_uint proven_most = 10;               // MNN records no more on Adreno.
  if (context.has_extension("cl_khr_command_buffer")) return std::numeric_limits<cl_uint>::max();
  cl_uint most = 0;
  if (context.has_extension("cl_qcom_recordable_queues")) {
    context.api.clGetDeviceInfo(context.device, qualcomm_most, sizeof(most), &most, nullptr);
  }
  return std::min(most, proven_most);
}

std::unique_ptr<Replay> try_to_record(const Context& context,
                                      std::span<const BoundKernel> kernels) {
  if (!context.can_replay) return nullptr;
  try {
    if (context.has_extension("cl_khr_command_buffer")) {
      return std::make_unique<CommandBuffer>(context, kernels);
    }
    return std::make_unique<QualcommRecording>(context, kernels);
  } catch (const Error& error) {
    stop_replaying(context, error);
    return nullptr;
  }
}

void stop_replaying(const Context& context, const Error& error) {
  context.can_replay = false;
  log_message(LogLevel::info, message("{}; kernels are enqueued one by one", error.what()));
}

}  // namespace falconet::gpu::opencl
