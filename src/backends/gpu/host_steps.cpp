#include "backends/gpu/host_steps.h"

#include "backends/gpu/kernels/kernels.h"
#include "backends/reference/backend.h"

namespace falconet::gpu {
namespace {

// The step may have been fused and laid out for the GPU, which accepts more than the CPU's kernels.
bool suits(const Backend& cpu, const Program& program, const Step& step) {
  if (step.as<Raster>() != nullptr) return true;
  if (!cpu.supports(program, step)) return false;
  const auto all_satisfy = [&](const Layouts& layouts, const ValueIds& values) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto& [type, constant, view] = program.values[values[i]];
      if (!constant && !satisfies(layouts[i], type.shape, view.strides)) return false;
    }
    return true;
  };
  const StepTraits layouts = cpu.traits(program, step);
  return all_satisfy(layouts.inputs, step.inputs) && all_satisfy(layouts.outputs, step.outputs);
}

}  // namespace

HostSteps::HostSteps(const Program& program, const Traits& traits,
                     const std::shared_ptr<const HostBackend>& cpu, const CompileContext& context) {
  for (const Step& step : program.steps) {
    const std::optional reason = why_unsupported(program, step, traits);
    on_host_.push_back(reason.has_value());
    std::unique_ptr<Executable>& executable = executables_.emplace_back();
    if (!reason) continue;
    const std::shared_ptr backend = suits(*cpu, program, step) ? cpu : reference::make_backend();
    executable = backend->compile_steps(program, {&step, 1}, context);
    scratch_.cover(executable->scratch());
    fallbacks_.push_back({step.nodes.empty() ? "" : step.nodes.front()->name,
                          executable->fallbacks().empty() ? backend->name() : "reference",
                          *reason});
  }
}

void HostSteps::run(std::size_t begin, std::size_t end, const RunContext& context) const {
  for (std::size_t step = begin; step < end; ++step) executables_[step]->run(context);
}

}  // namespace falconet::gpu
