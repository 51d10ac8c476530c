#include "falconet/device.h"

#include "backends/cpu/backend.h"
#include "backends/gpu/devices.h"
#include "backends/reference/backend.h"
#include "core/fail.h"

namespace falconet {

Device Device::open(std::string_view name, const DeviceOptions& options) {
  Device device;
  if (name == "cpu") {
    device.backend_ = cpu::make_backend(options.max_isa);
  } else if (name == "reference") {
    device.backend_ = reference::make_backend();
  } else {
    device.backend_ = gpu::open_device(name, options);
  }
  if (!device.backend_) {
    std::string present;
    for (const std::string& known : available()) present += (present.empty() ? "" : ", ") + known;
    fail(ErrorCode::device, "there is no device {}; those present are {}", quote(name), present);
  }
  return device;
}

const std::shared_ptr<const Backend>& backend_of(const Device& device) {
  if (device.backend_) return device.backend_;
  static const Device default_device = Device::open("cpu");
  return default_device.backend_;
}

std::vector<std::string> Device::available() {
  std::vector<std::string> names = gpu::device_names();
  names.insert(names.begin(), {"cpu", "reference"});
  return names;
}

std::string Device::name() const {
  return backend_ ? backend_->name() : "cpu";
}

std::string Device::hardware() const {
  SessionReport report;
  if (backend_) backend_->describe(report);
  return report.gpu ? report.gpu->hardware : "";
}

std::vector<std::string> Device::available_isas() {
  return cpu::available_isas();
}

}  // namespace falconet
