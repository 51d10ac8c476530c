// Takes lowered programs through the passes to a back end, and evaluates constants on the way.
#pragma once

#include <memory>
#include <span>

#include "ir/builder.h"
#include "passes/passes.h"
#include "runtime/workspace.h"

namespace falconet {

/// How a session's programs are compiled. Its clones share all of it.
struct Target {
  explicit Target(std::shared_ptr<const Backend> device);

  std::shared_ptr<const Backend> backend;
  std::shared_ptr<ConstantPool> constants = std::make_shared<ConstantPool>();
  /// Tests switch rules and passes off one by one.
  OptimizationFilter is_enabled = [](std::string_view /*name*/) { return true; };
  bool share_memory;
  bool allow_fallback = true;
};

Device device_of(std::shared_ptr<const Backend> backend);

/// Lives for one call.
class Compiler : public BuildContext {
 public:
  Compiler(const Target& target, const Call& call)
      : target_(target), call_(call), weights_(target.constants->resident_weights()) {}

  /// `program` must stay where it is for as long as the result lives.
  std::unique_ptr<Executable> compile(Program& program);

  ConstantPool& constants() final { return *target_.constants; }
  const Deadline& deadline() const final { return call_.deadline; }
  WeightReader& weights() final { return weights_; }
  void evaluate(const Primitive& primitive, std::span<const HostView> inputs,
                std::span<const HostView> outputs) final;
  /// Only a stage has inputs to read.
  HostView read_input(std::size_t /*number*/) override { throw ValueNotReady{}; }

  const Call& call() const { return call_; }

 protected:
  PassContext pass_context();
  /// The second half of `compile`, for a program that has been through `rewrite`.
  std::unique_ptr<Executable> compile_rewritten(Program& program, const PassContext& context);

 private:
  const Target& target_;
  const Call& call_;
  WeightReader weights_;
};

}  // namespace falconet
