#include "eager/plans.h"

#include <algorithm>
#include <array>
#include <list>
#include <mutex>

#include "core/tensor_access.h"
#include "runtime/compiler.h"

namespace falconet::eager {
namespace {

// Enough for the calls of a few pipelines. A plan takes a few kilobytes.
constexpr std::size_t most_plans = 64;

// The inputs, then the output.
class Operands {
 public:
  Operands(std::span<const Tensor> inputs, const Tensor& output)
      : inputs_(inputs), output_(output) {}

  std::size_t size() const { return inputs_.size() + 1; }
  const Tensor& operator[](std::size_t number) const {
    return number < inputs_.size() ? inputs_[number] : output_;
  }

 private:
  std::span<const Tensor> inputs_;
  const Tensor& output_;
};

// A program of one step, in which each operand is a buffer that starts at its first element.
class Plan {
 public:
  Plan(std::shared_ptr<const Backend> backend, Primitive primitive, const Operands& operands)
      : target_(std::move(backend)) {
    for (std::size_t number = 0; number < operands.size(); ++number) {
      const Tensor& tensor = operands[number];
      const TensorType type{tensor.dtype(), tensor.shape()};
      const bool is_output = number + 1 == operands.size();
      const auto bytes = static_cast<std::size_t>(byte_reach(type, tensor.strides()).size());
      program_.buffers.push_back({is_output ? Buffer::Kind::output : Buffer::Kind::input, bytes});
      (is_output ? program_.outputs : program_.inputs)
          .push_back(program_.add_value({.type = type, .view = {number, 0, tensor.strides()}}));
    }
    program_.steps.push_back({std::move(primitive), program_.inputs, program_.outputs, {}});
    Compiler evaluator(target_, call_);
    executable_ = target_.backend->compile(program_, {*target_.constants, evaluator, deadline_});
  }

  const Primitive& primitive() const { return program_.steps.front().primitive; }

  bool takes(const Backend& backend, const Operands& operands) const {
    if (target_.backend.get() != &backend || program_.values.size() != operands.size())
      return false;
    for (std::size_t number = 0; number < operands.size(); ++number) {
      const ProgramValue& value = program_.values[number];
      const Tensor& tensor = operands[number];
      if (value.type.dtype != tensor.dtype() || value.type.shape != tensor.shape() ||
          value.view.strides != tensor.strides()) {
        return false;
      }
    }
    return true;
  }

  void run(const Operands& operands) {
    std::array<std::byte*, max_inputs + 1> addresses{};
    for (std::size_t number = 0; number < operands.size(); ++number) {
      addresses.at(number) = TensorAccess::view(operands[number]).data;
    }
    workspace_.run(program_, *executable_, std::span(addresses).first(operands.size()), call_);
  }

 private:
  Target target_;
  Team team_{1};
  Deadline deadline_;
  Call call_{team_, deadline_};
  Program program_;
  std::unique_ptr<Executable> executable_;
  Workspace workspace_;
};

// The plans that are not running, the most recently used first. A caller takes its plan out for as
// long as it runs, so callers on other threads wait for nothing and share no scratch.
class PlanShelf {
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
    if (plans_.size() > most_plans) taken.splice(taken.begin(), plans_, std::prev(plans_.end()));
  }

 private:
  std::mutex mutex_;
  std::list<Plan> plans_;
};

void run_planned(const Operands& operands, FunctionRef<bool(const Primitive&)> is_it,
                 FunctionRef<Primitive()> make_it) {
  static PlanShelf shelf;
  const Tensor& output = operands[operands.size() - 1];
  if (output.element_count() == 0) return;
  const std::shared_ptr<const Backend>& backend = backend_of(output.device());
  std::list<Plan> taken = shelf.take(
      [&](const Plan& plan) { return plan.takes(*backend, operands) && is_it(plan.primitive()); });
  if (taken.empty()) taken.emplace_back(backend, make_it(), operands);
  taken.front().run(operands);
  shelf.put_back(taken);
}

}  // namespace

void run_step(const Primitive& primitive, std::span<const Tensor> inputs, const Tensor& output) {
  run_planned(
      {inputs, output}, [&](const Primitive& planned) { return planned == primitive; },
      [&] { return primitive; });
}

void run_map(std::span<const Instruction> expression, std::span<const Tensor> inputs,
             const Tensor& output) {
  const auto is_it = [&](const Primitive& planned) {
    const auto* map = std::get_if<Map>(&planned);
    return map != nullptr && std::ranges::equal(map->expression, expression);
  };
  run_planned({inputs, output}, is_it,
              [&] { return Primitive(Map{{expression.begin(), expression.end()}}); });
}

}  // namespace falconet::eager
