#include "runtime/workspace.h"

namespace falconet {
namespace {

// Whole cache lines, so that no two threads share one.
std::size_t aligned(std::size_t bytes) {
  return static_cast<std::size_t>(round_up(static_cast<Index>(bytes), memory_alignment));
}

}  // namespace

void Workspace::reserve(const Program& program, const Executable& executable, int threads) {
  const ScratchSize scratch = executable.scratch();
  const Shape lines = {threads, static_cast<Index>(aligned(scratch.per_thread))};
  executable.reserve(device_);
  if (executable.has_steps_on_host()) arena_.reserve(program.arena_bytes);
  scratch_.reserve(aligned(scratch.shared) + static_cast<std::size_t>(element_count(lines)));
  buffers_.reserve(program.buffers.size());
}

void Workspace::run(const Program& program, const Executable& executable,
                    std::span<std::byte* const> operands, const Call& call,
                    std::span<const DeviceMemoryPtr> on_device) {
  const ScratchSize scratch = executable.scratch();
  reserve(program, executable, call.team.size());
  buffers_.assign(operands.begin(), operands.end());
  if (executable.has_steps_on_host()) {
    for (const Buffer& buffer : std::span(program.buffers).subspan(operands.size())) {
      buffers_.push_back(arena_.data() + buffer.arena_offset);
    }
  }
  executable.run({.buffers = buffers_,
                  .shared_scratch = scratch_.data(),
                  .thread_scratch = scratch_.data() + aligned(scratch.shared),
                  .thread_scratch_stride = aligned(scratch.per_thread),
                  .team = call.team,
                  .deadline = call.deadline,
                  .observer = call.observer,
                  .device_workspace = device_.get(),
                  .on_device = on_device});
}

}  // namespace falconet
