// The boundary between the engine and a device. Passes and the runtime know nothing beyond it.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "backends/layout.h"
#include "core/deadline.h"
#include "core/team.h"
#include "falconet/session.h"
#include "ir/constant_pool.h"
#include "ir/program.h"

namespace falconet {

struct StepLayouts {
  std::vector<Layout> inputs;
  std::vector<Layout> outputs;
};

struct CompileContext {
  ConstantPool& constants;
  Evaluator& evaluator;
  const Deadline& deadline;
  int threads = 1;
};

/// Bytes that a run borrows. Their contents mean nothing between steps.
struct ScratchSize {
  std::size_t shared = 0;
  std::size_t per_thread = 0;

  /// Grows to hold `other` too.
  void cover(const ScratchSize& other) {
    shared = std::max(shared, other.shared);
    per_thread = std::max(per_thread, other.per_thread);
  }
};

struct RunContext {
  std::span<std::byte* const> buffers;  ///< The addresses of the program's buffers.
  std::byte* shared_scratch = nullptr;
  std::byte* thread_scratch = nullptr;
  std::size_t thread_scratch_stride = 0;
  Team& team;
  const Deadline& deadline;
  RunObserver* observer = nullptr;

  template <typename T>
  T* scratch_of(int thread) const {
    return reinterpret_cast<T*>(thread_scratch +
                                static_cast<std::size_t>(thread) * thread_scratch_stride);
  }
};

/// A compiled program.
class Executable {
 public:
  virtual ~Executable() = default;

  /// An error names the node that it arose in.
  virtual void run(const RunContext& context) const = 0;
  virtual ScratchSize scratch() const = 0;
  virtual std::vector<Fallback> fallbacks() const = 0;
};

/// Immutable, so sessions on any threads share one.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string name() const = 0;
  /// The instruction set of its kernels, where that applies.
  virtual std::string isa() const { return {}; }
  /// Whether the passes that only make a program faster should run for it.
  virtual bool wants_optimization() const = 0;
  virtual bool uses_threads() const = 0;

  /// Whether a Map step may be merged with its neighbours, or into an epilogue.
  virtual bool fuses(const Map& map) const = 0;
  virtual StepLayouts layouts(const Program& program, const Step& step) const = 0;
  /// Whether the step still works when its output takes the place of this input, which has the
  /// same shape and strides.
  virtual bool may_overwrite(const Program& program, const Step& step, std::size_t input) const = 0;

  /// Whether a Conv or Pool loses nothing when it is cut into steps of a few lines each.
  virtual bool runs_well_in_bands(const Program& /*program*/, const Step& /*step*/) const {
    return false;
  }
  /// The cache that one thread has to itself.
  virtual std::size_t cache_bytes() const { return 0; }

  /// Takes a program that has been laid out and given memory, and that outlives the result.
  virtual std::unique_ptr<Executable> compile(const Program& program,
                                              const CompileContext& context) const = 0;
};

}  // namespace falconet
