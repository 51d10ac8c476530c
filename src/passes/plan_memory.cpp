// The memory planner: places the buffers in one arena, where those that are never alive together
// share memory.
//
// What only one partition sees goes in a part of the arena for that partition alone, and so stays
// in one core's cache. Whatever else a region touches is alive throughout it.
#include <algorithm>
#include <map>
#include <set>
#include <utility>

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
    if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_) {
      size_ -= remove_gap(gaps_.rbegin()->first);
    }
    return extend(bytes);
  }

  // Takes bytes that nothing has held yet.
  std::size_t extend(std::size_t bytes) {
    const std::size_t offset = size_;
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
      : program_(program), context_(context), uses_(program.buffers.size()) {}

  void run() {
    for_each_region([&](std::size_t first, std::size_t end) {
      for (std::size_t number = first; number < end; ++number) note_uses(number, first);
    });
    for_each_region([&](std::size_t first, std::size_t end) {
      for (std::size_t number = first; number < end; ++number) place_new_buffers(number);
      for (std::size_t number = first; number < end; ++number) release_dying_buffers(number, 0);
    });
    join_arenas();
  }

 private:
  struct Use {
    std::size_t first_region = Dataflow::nobody;
    std::size_t last_step = 0;
    std::size_t partition = 0;  // The only one that sees the buffer, or zero.
    bool holds_memory = false;
  };

  template <typename Visit>
  void for_each_region(Visit visit) const {
    for (std::size_t first = 0, end = 0; first < program_.steps.size(); first = end) {
      end = region_end(program_.steps, first);
      visit(first, end);
    }
  }

  std::size_t partition_of(std::size_t number) const {
    return static_cast<std::size_t>(program_.steps[number].partition);
  }

  void note_uses(std::size_t number, std::size_t region) {
    const std::size_t partition = partition_of(number);
    if (partition >= arenas_.size()) arenas_.resize(partition + 1);
    for_each_buffer(program_.steps[number], [&](BufferId buffer) {
      Use& use = uses_[buffer];
      if (use.first_region == Dataflow::nobody)
        use = {.first_region = region, .partition = partition};
      if (use.first_region != region || use.partition != partition) use.partition = 0;
      use.last_step = number;
    });
  }

  void place_new_buffers(std::size_t number) {
    if (context_.share_memory) overwrite_an_input(number);
    for_each_buffer(program_.steps[number], [&](BufferId buffer) {
      Use& use = uses_[buffer];
      if (std::exchange(use.holds_memory, true)) return;
      program_.buffers[buffer].arena_offset = arenas_[use.partition].take(room(buffer));
    });
    if (overwritten_) uses_[*overwritten_].holds_memory = false;
    overwritten_.reset();
    if (partition_of(number) != 0) release_dying_buffers(number, partition_of(number));
  }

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
    if (step.outputs.size() != 1 || !result) return;
    const auto is_own = [&](BufferId buffer) {
      return uses_[buffer].partition == partition_of(number);
    };
    if (uses_[*result].holds_memory || !is_own(*result)) return;
    for (const ValueId input : step.inputs) {
      const std::optional buffer = buffer_of(input);
      if (!buffer || uses_[*buffer].last_step != number || !is_own(*buffer) ||
          room(*buffer) != room(*result) || !reads_only_in_place(step, *buffer)) {
        continue;
      }
      program_.buffers[*result].arena_offset = program_.buffers[*buffer].arena_offset;
      uses_[*result].holds_memory = true;
      overwritten_ = buffer;
      return;
    }
  }

  void release_dying_buffers(std::size_t number, std::size_t partition) {
    for_each_buffer(program_.steps[number], [&](BufferId buffer) {
      Use& use = uses_[buffer];
      if (use.last_step != number || use.partition != partition || !use.holds_memory) return;
      arenas_[partition].give_back(program_.buffers[buffer].arena_offset, room(buffer));
      use.holds_memory = false;
    });
  }

  // The partitions' arenas follow the common one.
  void join_arenas() {
    SmallVector<std::size_t, 8> starts = {0};
    for (const Arena& arena : std::span(arenas_).subspan(1)) {
      starts.push_back(arenas_[0].extend(arena.size()));
    }
    for (BufferId buffer = 0; buffer < uses_.size(); ++buffer) {
      program_.buffers[buffer].arena_offset += starts[uses_[buffer].partition];
    }
    program_.arena_bytes = arenas_[0].size();
  }

  Program& program_;
  const PassContext& context_;
  std::vector<Arena> arenas_{1};         // By partition.
  std::vector<Use> uses_;                // By buffer.
  std::optional<BufferId> overwritten_;  // By the current step.
};

}  // namespace

void plan_memory(Program& program, const PassContext& context) {
  MemoryPlanner(program, context).run();
}

}  // namespace falconet
