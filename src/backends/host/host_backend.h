// What the back ends that run on the host share: a program becomes a list of routines.
#pragma once

#include "backends/host/routine.h"

namespace falconet {

class HostBackend : public Backend {
 public:
  std::unique_ptr<Executable> compile(const Program& program,
                                      const CompileContext& context) const final;
  /// Only some of the program's steps, for a device that cannot do them.
  std::unique_ptr<Executable> compile_steps(const Program& program, std::span<const Step> steps,
                                            const CompileContext& context) const;

 private:
  virtual RoutinePtr compile_step(const Program& program, const Step& step,
                                  const CompileContext& context) const = 0;
};

}  // namespace falconet
