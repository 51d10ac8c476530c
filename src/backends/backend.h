// The boundary between the engine and a device. Passes and the runtime know nothing beyond it.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "backends/layout.h"
#include "core/deadline.h"
#include "core/device_memory.h"
#include "core/platform/cpu_features.h"
#include "core/team.h"
#include "falconet/session.h"
#include "ir/constant_pool.h"
#include "ir/program.h"

namespace falconet {

using Layouts = SmallVector<Layout, 8>;

/// What the passes need to know of a back end.
struct BackendTraits {
  /// False for the reference, so that comparing with it checks the optimizations too.
  bool optimizes = true;
  bool uses_threads = true;
  /// Whether it is faster to write an output with any strides than to copy it there. If so, the
  /// layouts of outputs only say what is best.
  bool scatters_outputs = false;
  /// Whether the passes should keep float32 values in float16 between the steps that can use that.
  bool stores_halves = false;
  /// The cache that one thread has to itself, which work is tiled to fit. With zero, nothing is.
  std::size_t cache_bytes = 0;
  /// The multiply-adds that take as long as it does to start one more step.
  Index step_overhead = 0;
};

/// What they need to know of how it would run one step.
struct StepTraits {
  Layouts inputs;
  Layouts outputs;
  /// Whether it reads one channel of many pixels at once, as a depthwise convolution does.
  bool crosses_pixels = false;
  /// Whether a Map may be merged with its neighbours, or into an epilogue.
  bool fuses = false;
  /// Whether a Conv or Pool loses no speed when it is cut into tiles of a few rows.
  bool tiles_well = false;
};

/// Which of a float32 step's operands may be float16 instead. An epilogue's always may.
enum class HalfUse : std::uint8_t {
  none,
  alike,  ///< Its first input and its output, but only together.
  any,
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

/// What a device with memory of its own keeps for one session. The session's plans take turns in
/// it.
class DeviceWorkspace {
 public:
  virtual ~DeviceWorkspace() = default;

  virtual std::size_t bytes() const = 0;

  DriverCalls calls;  ///< Since the start of the session's latest run.
};

struct RunContext {
  std::span<std::byte* const> buffers;  ///< The addresses of the program's buffers.
  std::byte* shared_scratch = nullptr;
  std::byte* thread_scratch = nullptr;
  std::size_t thread_scratch_stride = 0;
  Team& team;
  const Deadline& deadline;
  RunObserver* observer = nullptr;
  DeviceWorkspace* device_workspace = nullptr;
  /// Empty, or for each input and output the device's memory that holds it in place of the host's.
  std::span<const DeviceMemoryPtr> on_device{};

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

  /// If not, it needs no arena, and takes operands that are on the device.
  virtual bool has_steps_on_host() const { return true; }
  /// Makes or grows the workspace that its runs need, if they need one.
  virtual void reserve(std::unique_ptr<DeviceWorkspace>& /*workspace*/) const {}
};

struct SessionNeeds {
  Precision precision = Precision::fp32;
  bool batch_is_fixed = true;
  platform::CpuFeatures pipeline{};  ///< Of the cores that its threads run on.
  std::size_t cache_bytes = 0;       ///< Of each of them, if that is not the usual.
};

/// Immutable, so sessions on any threads share one.
class Backend : public std::enable_shared_from_this<Backend> {
 public:
  virtual ~Backend() = default;

  virtual std::string name() const = 0;
  /// The instruction set of its kernels, where that applies.
  virtual std::string isa() const { return {}; }
  /// Adds what only the back end knows.
  virtual void describe(SessionReport& /*report*/) const {}
  /// The same device, set up for one session.
  virtual std::shared_ptr<const Backend> for_session(const SessionNeeds& /*needs*/) const {
    return shared_from_this();
  }
  /// Null if the device works in the host's memory.
  virtual const DeviceAllocator* allocator() const { return nullptr; }
  /// The back end that evaluates constants for this one, on the host and in full precision.
  virtual std::shared_ptr<const Backend> host() const { return shared_from_this(); }

  virtual BackendTraits traits() const = 0;
  /// Whether it runs the step itself. If not, the step is decomposed where its primitive can be
  /// (see ir/decomposition.h), and otherwise left for `compile` to hand to a fallback.
  virtual bool supports(const Program& program, const Step& step) const = 0;
  virtual StepTraits traits(const Program& program, const Step& step) const = 0;
  /// Whether the step still works when its output takes the place of this input, which has the
  /// same shape and strides.
  virtual bool may_overwrite(const Program& program, const Step& step, std::size_t input) const = 0;
  /// Is asked only if its traits say that it stores halves.
  virtual HalfUse half_use(const Program& /*program*/, const Step& /*step*/,
                           const CompileContext& /*context*/) const {
    return HalfUse::none;
  }

  /// Takes a program that has been laid out and given memory, and that outlives the result.
  virtual std::unique_ptr<Executable> compile(const Program& program,
                                              const CompileContext& context) const = 0;
};

}  // namespace falconet
