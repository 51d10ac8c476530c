#include "backends/host/host_backend.h"

#include "backends/host/routine_list.h"
#include "backends/step_info.h"

namespace falconet {

std::unique_ptr<Executable> HostBackend::compile(const Program& program,
                                                 const CompileContext& context) const {
  return compile_steps(program, program.steps, context);
}

std::unique_ptr<Executable> HostBackend::compile_steps(const Program& program,
                                                       std::span<const Step> steps,
                                                       const CompileContext& context) const {
  auto list = std::make_unique<RoutineList>(program, steps, name());
  CompileContext alone = context;
  alone.threads = 1;
  for (const Step& step : steps) {
    try {
      list->add(compile_step(program, step, step.partition == 0 ? context : alone));
      context.deadline.check();
    } catch (const Error& error) {
      fail_at_step(program, step, error);
    }
  }
  return list;
}

}  // namespace falconet
