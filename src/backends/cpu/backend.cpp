#include "backends/cpu/backend.h"

#include "backends/host/host_backend.h"
#include "backends/reference/backend.h"

namespace falconet::cpu {
namespace {

class CpuBackend final : public HostBackend {
 public:
  std::string name() const override { return "cpu"; }
  std::string isa() const override { return "portable"; }
  bool wants_optimization() const override { return true; }
  bool uses_threads() const override { return true; }
  bool fuses(const Map& /*map*/) const override { return true; }

  StepLayouts layouts(const Program& /*program*/, const Step& step) const override {
    return {std::vector(step.inputs.size(), Layout::any),
            std::vector(step.outputs.size(), Layout::dense)};
  }

  bool may_overwrite(const Program& /*program*/, const Step& step,
                     std::size_t /*input*/) const override {
    return step.as<Map>() != nullptr;
  }

 private:
  RoutinePtr compile_step(const Program& program, const Step& step,
                          const CompileContext& context) const override {
    return reference::make_routine(program, step, context);
  }
};

}  // namespace

std::shared_ptr<const Backend> make_backend(const std::string& /*max_isa*/) {
  return std::make_shared<CpuBackend>();
}

std::vector<std::string> available_isas() {
  return {"portable"};
}

}  // namespace falconet::cpu
