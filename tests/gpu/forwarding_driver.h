// A driver that passes everything on to a real one, for tests to override a part of.
#pragma once

#include "backends/gpu/driver.h"

namespace falconet::testing {

class ForwardingDriver : public gpu::Driver {
 public:
  explicit ForwardingDriver(gpu::DriverPtr real) : shown(real->traits()), real_(std::move(real)) {}

  const gpu::Traits& traits() const override { return shown; }
  DeviceMemoryPtr allocate(std::size_t bytes) const override { return real_->allocate(bytes); }
  std::string translate(const gpu::KernelSource& source) const override {
    return real_->translate(source);
  }
  gpu::KernelPtr build(const gpu::KernelSource& source, const std::string& binary) const override {
    return real_->build(source, binary);
  }
  std::unique_ptr<gpu::Recording> record(gpu::Commands commands) const override {
    return real_->record(std::move(commands));
  }

  gpu::Traits shown;

 private:
  gpu::DriverPtr real_;
};

}  // namespace falconet::testing
