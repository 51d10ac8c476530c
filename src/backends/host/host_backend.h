// What the back ends that run on the host share: a program becomes a list of routines.
#pragma once

#include "backends/host/routine.h"

namespace falconet {

class HostBackend : public Backend {
 public:
  std::unique_ptr<Executable> compile(const Program& program,
                                      const CompileContext& context) const final;

 private:
  virtual RoutinePtr compile_step(const Program& program, const Step& step,
                                  const CompileContext& context) const = 0;
};

}  // namespace falconet
