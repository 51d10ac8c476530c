// The steps of a program that a GPU cannot do, compiled for the CPU.
#pragma once

#include <memory>
#include <vector>

#include "backends/gpu/traits.h"
#include "backends/host/host_backend.h"

namespace falconet::gpu {

class HostSteps {
 public:
  HostSteps(const Program& program, const Traits& traits,
            const std::shared_ptr<const HostBackend>& cpu, const CompileContext& context);

  /// For each step of the program.
  const std::vector<bool>& on_host() const { return on_host_; }
  const std::vector<Fallback>& fallbacks() const { return fallbacks_; }
  ScratchSize scratch() const { return scratch_; }

  void run(std::size_t begin, std::size_t end, const RunContext& context) const;

 private:
  std::vector<bool> on_host_;
  std::vector<std::unique_ptr<Executable>> executables_;  // By step.
  std::vector<Fallback> fallbacks_;
  ScratchSize scratch_;
};

}  // namespace falconet::gpu
