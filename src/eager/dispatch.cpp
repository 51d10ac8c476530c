#include "eager/dispatch.h"

#include <algorithm>
#include <array>
#include <list>

#include "core/log.h"
#include "core/platform/fork.h"
#include "core/tensor_access.h"
#include "eager/plan.h"
#include "falconet/operations.h"

namespace falconet::eager {
namespace {

// Enough for the calls of a few pipelines. A plan takes a few kilobytes.
constexpr std::size_t most_plans = 64;

// On a GPU, a plan also keeps room for the operands that come from the host.
constexpr std::size_t most_working_bytes = 256 << 20;

// The plans that are not running, the most recently used first. A caller takes its plan out for as
// long as it runs, so callers on other threads wait for nothing and share no scratch.
class PlanCache {
 public:
  /// Gives one plan or none.
  std::list<Plan> take(FunctionRef<bool(const Plan&)> suits) {
    std::list<Plan> taken;
    const std::scoped_lock lock(mutex_);
    const auto found = std::find_if(plans_.begin(), plans_.end(), suits);
    if (found != plans_.end()) taken.splice(taken.begin(), plans_, found);
    return taken;
  }

  void put_back(std::list<Plan>& taken) {
    const std::scoped_lock lock(mutex_);
    plans_.splice(plans_.begin(), taken);
    std::size_t bytes = 0;
    for (const Plan& plan : plans_) bytes += plan.working_bytes();
    while (plans_.size() > most_plans || (plans_.size() > 1 && bytes > most_working_bytes)) {
      bytes -= plans_.back().working_bytes();
      taken.splice(taken.begin(), plans_, std::prev(plans_.end()));
    }
  }

 private:
  platform::ForkSafeMutex mutex_;
  std::list<Plan> plans_;
};

// Never destroyed: by the time that it would be, a GPU's driver may have gone.
PlanCache& plan_cache() {
  const platform::ForkDelay delay;
  static PlanCache& cache = *new PlanCache;
  return cache;
}

// A primitive that is compared without being made, since making it may allocate.
struct LazyPrimitive {
  FunctionRef<bool(const Primitive&)> is;
  FunctionRef<Primitive()> make;
};

// Gives false, having done nothing, if the back end cannot do the work itself.
bool try_on(const std::shared_ptr<const Backend>& backend, const LazyPrimitive& work,
            const Operands& operands) {
  PlanCache& cache = plan_cache();
  std::list<Plan> taken = cache.take([&](const Plan& plan) {
    return plan.takes(*backend, operands) && work.is(plan.primitive());
  });
  const bool is_new = taken.empty();
  Plan& plan = is_new ? taken.emplace_back(backend, work.make(), operands) : taken.front();
  const bool can = plan.fallbacks().empty();
  if (can) plan.run(operands);
  if (!can && is_new) {
    log_message(LogLevel::warning, message("an operation runs on the CPU and not on {}: {}",
                                           backend->name(), plan.fallbacks().front().reason));
  }
  cache.put_back(taken);
  return can;
}

// The output's device, unless that is the host and an input is on a GPU.
const Device& choose_device(const Operands& operands) {
  if (!TensorAccess::memory(operands.output())) {
    for (const Tensor& input : operands.inputs()) {
      if (TensorAccess::memory(input)) return input.device();
    }
  }
  return operands.output().device();
}

// A dense copy between the host and a GPU needs no kernel.
bool try_to_transfer(const Tensor& source, const Tensor& destination) {
  const DeviceMemoryPtr& from = TensorAccess::memory(source);
  const DeviceMemoryPtr& to = TensorAccess::memory(destination);
  if ((from && to) || !source.is_dense() || !destination.is_dense()) return false;
  if (to) {
    to->write(TensorAccess::offset(destination), TensorAccess::view(source).extent());
  } else {
    const HostView elements = TensorAccess::view(destination);
    from->read(TensorAccess::offset(source), {elements.data, elements.type().bytes()});
  }
  return true;
}

Tensor like_on_host(const Tensor& tensor) {
  return Tensor::uninitialized(tensor.dtype(), tensor.shape());
}

// Whatever `device` cannot use where it lies passes through a dense staging buffer on the host.
bool try_with_staging(const Device& device, const LazyPrimitive& work, const Operands& operands) {
  const auto is_foreign = [&](const Tensor& tensor) {
    return TensorAccess::memory(tensor) && allocator_of(tensor.device()) != allocator_of(device);
  };
  std::array<Tensor, max_inputs> inputs;
  for (std::size_t number = 0; const Tensor& input : operands.inputs()) {
    inputs.at(number++) = is_foreign(input) ? copy(input, like_on_host(input)) : input;
  }
  const Tensor& output = operands.output();
  const bool is_staged = TensorAccess::memory(output) ? is_foreign(output) : !output.is_dense();
  const Tensor result = is_staged ? like_on_host(output) : output;
  if (!try_on(backend_of(device), work,
              {std::span(inputs).first(operands.inputs().size()), result})) {
    return false;
  }
  if (is_staged) copy(result, output);
  return true;
}

void run_planned(const LazyPrimitive& work, const Operands& operands) {
  if (operands.output().element_count() == 0) return;
  const Device& device = choose_device(operands);
  if (allocator_of(device) == nullptr) {
    try_on(backend_of(device), work, operands);
    return;
  }
  const bool only_copies = work.is(Raster{});
  if (only_copies && try_to_transfer(operands[0], operands.output())) return;
  if (try_with_staging(device, work, operands)) return;
  if (only_copies) {
    fail(ErrorCode::unsupported, "{} cannot copy this view of {}; copy the whole tensor instead",
         device.name(), operands.output().dtype());
  }
  try_with_staging(Device(), work, operands);
}

}  // namespace

void run_step(const Primitive& primitive, std::span<const Tensor> inputs, const Tensor& output) {
  const auto is_it = [&](const Primitive& planned) { return planned == primitive; };
  run_planned({is_it, [&] { return primitive; }}, {inputs, output});
}

void run_map(std::span<const Instruction> expression, std::span<const Tensor> inputs,
             const Tensor& output) {
  const auto is_it = [&](const Primitive& planned) {
    const auto* map = std::get_if<Map>(&planned);
    return map != nullptr && std::ranges::equal(map->expression, expression);
  };
  const auto make = [&] { return Primitive(Map{{expression.begin(), expression.end()}}); };
  run_planned({is_it, make}, {inputs, output});
}

}  // namespace falconet::eager
