// Places the buffers in one arena, where those that are never alive together share memory.
#include <algorithm>
#include <map>
#include <set>

#include "core/fail.h"
#include "core/memory.h"
#include "passes/passes.h"

namespace falconet {
namespace {

// Best fit, with neighbouring gaps merged.
class Arena {
 public:
  std::size_t size() const { return size_; }

  std::size_t take(std::size_t bytes) {
    if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
      const auto [room, offset] = *fit;
      remove_gap(offset);
      if (room > bytes) add_gap(offset + bytes, room - bytes);
      return offset;
    }
    std::size_t offset = size_;
    if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_) {
      offset = gaps_.rbegin()->first;
      remove_gap(offset);
    }
    if (__builtin_add_overflow(offset, bytes, &size_)) {
      fail(ErrorCode::out_of_memory, "the model's tensors are too large to address");
    }
    return offset;
  }

  void give_back(std::size_t offset, std::size_t bytes) {
    if (gaps_.contains(offset + bytes)) bytes += remove_gap(offset + bytes);
    if (auto before = gaps_.lower_bound(offset); before != gaps_.begin()) {
      --before;
      if (before->first + before->second == offset) {
        offset = before->first;
        bytes += remove_gap(offset);
      }
    }
    add_gap(offset, bytes);
  }

 private:
  void add_gap(std::size_t offset, std::size_t bytes) {
    gaps_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

  std::size_t remove_gap(std::size_t offset) {
    const std::size_t bytes = gaps_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  std::size_t size_ = 0;
  std::map<std::size_t, std::size_t> gaps_;                // Offset to size.
  std::set<std::pair<std::size_t, std::size_t>> by_size_;  // Size and offset.
};

class MemoryPlanner {
 public:
  MemoryPlanner(Program& program, const PassContext& context)
      : program_(program),
        context_(context),
        last_use_(program.buffers.size()),
        holds_memory_(program.buffers.size()) {}

  void run() {
    const std::vector<Step>& steps = program_.steps;
    for (std::size_t number = 0; number < steps.size(); ++number) {
      for_each_buffer(steps[number], [&](BufferId buffer) { last_use_[buffer] = number; });
    }
    for (std::size_t number = 0; number < steps.size(); ++number) {
      if (context_.share_memory) overwrite_an_input(number);
      for_each_buffer(steps[number], [&](BufferId buffer) {
        if (!holds_memory_[buffer])
          program_.buffers[buffer].arena_offset = arena_.take(room(buffer));
        holds_memory_[buffer] = true;
      });
      release_dying_buffers(number);
    }
    program_.arena_bytes = arena_.size();
  }

 private:
  // The arena buffer under a value, if there is one.
  std::optional<BufferId> buffer_of(ValueId value) const {
    if (program_.constant(value)) return std::nullopt;
    const BufferId buffer = program_.values[value].view.buffer;
    const bool in_arena = program_.buffers[buffer].kind == Buffer::Kind::arena;
    return in_arena ? std::optional(buffer) : std::nullopt;
  }

  template <typename Visit>
  void for_each_buffer(const Step& step, Visit visit) const {
    for (const ValueIds* operands : {&step.inputs, &step.outputs}) {
      for (const ValueId value : *operands) {
        if (const std::optional buffer = buffer_of(value)) visit(*buffer);
      }
    }
  }

  std::size_t room(BufferId buffer) const {
    return (program_.buffers[buffer].bytes / memory_alignment + 1) * memory_alignment;
  }

  // Whether every read of `buffer` in this step is of the very element about to be written.
  bool reads_only_in_place(const Step& step, BufferId buffer) const {
    const ProgramValue& result = program_.values[step.outputs[0]];
    for (std::size_t input = 0; input < step.inputs.size(); ++input) {
      if (buffer_of(step.inputs[input]) != buffer) continue;
      const ProgramValue& operand = program_.values[step.inputs[input]];
      if (operand.type != result.type || operand.view.offset != result.view.offset ||
          !same_strides(result.type.shape, operand.view.strides, result.view.strides) ||
          !context_.backend.may_overwrite(program_, step, input)) {
        return false;
      }
    }
    return true;
  }

  // Moves the step's new output buffer into an equally large one that dies here. The old buffer's
  // memory stays taken, and is given back with the new one.
  void overwrite_an_input(std::size_t number) {
    const Step& step = program_.steps[number];
    const std::optional result = buffer_of(step.outputs[0]);
    if (step.outputs.size() != 1 || !result || holds_memory_[*result]) return;
    for (const ValueId input : step.inputs) {
      const std::optional buffer = buffer_of(input);
      if (!buffer || last_use_[*buffer] != number || room(*buffer) != room(*result) ||
          !reads_only_in_place(step, *buffer)) {
        continue;
      }
      program_.buffers[*result].arena_offset = program_.buffers[*buffer].arena_offset;
      holds_memory_[*result] = true;
      overwritten_ = buffer;
      return;
    }
  }

  void release_dying_buffers(std::size_t number) {
    if (overwritten_) holds_memory_[*overwritten_] = false;
    overwritten_.reset();
    for_each_buffer(program_.steps[number], [&](BufferId buffer) {
      if (last_use_[buffer] != number || !holds_memory_[buffer]) return;
      arena_.give_back(program_.buffers[buffer].arena_offset, room(buffer));
      holds_memory_[buffer] = false;
    });
  }

  Program& program_;
  const PassContext& context_;
  Arena arena_;
  std::vector<std::size_t> last_use_;
  std::vector<bool> holds_memory_;
  std::optional<BufferId> overwritten_;  // By the current step.
};

}  // namespace

void plan_memory(Program& program, const PassContext& context) {
  MemoryPlanner(program, context).run();
}

}  // namespace falconet
