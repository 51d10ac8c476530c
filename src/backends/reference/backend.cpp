#include "backends/reference/backend.h"

#include "backends/host/host_backend.h"
#include "backends/reference/compute.h"

namespace falconet::reference {
namespace {

class ReferenceRoutine final : public Routine {
 public:
  ReferenceRoutine(const Program& program, const Step& step, const CompileContext& context)
      : step_(step) {
    kernel = "scalar";
    for (const ValueId input : step.inputs) {
      operands_.push_back(HostOperand::in_place(program, input, context));
    }
    for (const ValueId output : step.outputs) operands_.emplace_back(program, output, context);
    scratch.shared = operands_.size() * sizeof(HostView);
  }

  void run(const RunContext& context) const override {
    const std::span views(reinterpret_cast<HostView*>(context.shared_scratch), operands_.size());
    for (std::size_t i = 0; i < views.size(); ++i) {
      std::construct_at(&views[i], operands_[i].view(context));
    }
    const std::size_t inputs = step_.inputs.size();
    compute(step_.primitive, {views.first(inputs), views.subspan(inputs), context.deadline});
  }

 private:
  const Step& step_;
  std::vector<HostOperand> operands_;  // The inputs, then the outputs.
};

class ReferenceBackend final : public HostBackend {
 public:
  std::string name() const override { return "reference"; }
  BackendTraits traits() const override { return {.optimizes = false, .uses_threads = false}; }
  bool supports(const Program& /*program*/, const Step& /*step*/) const override { return true; }

  StepTraits traits(const Program& /*program*/, const Step& step) const override {
    return {Layouts(step.inputs.size(), Layout::any), Layouts(step.outputs.size(), Layout::dense)};
  }

  bool may_overwrite(const Program& /*program*/, const Step& /*step*/,
                     std::size_t /*input*/) const override {
    return false;
  }

 private:
  RoutinePtr compile_step(const Program& program, const Step& step,
                          const CompileContext& context) const override {
    return make_routine(program, step, context);
  }
};

}  // namespace

std::shared_ptr<const HostBackend> make_backend() {
  return std::make_shared<ReferenceBackend>();
}

RoutinePtr make_routine(const Program& program, const Step& step, const CompileContext& context) {
  return std::make_unique<ReferenceRoutine>(program, step, context);
}

}  // namespace falconet::reference
