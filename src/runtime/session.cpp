#include "falconet/session.h"

#include "core/platform/process.h"
#include "runtime/binding.h"
#include "runtime/engine.h"
#include "runtime/model_errors.h"

namespace falconet {
namespace {

constexpr int max_threads = 1024;

int threads_to_use(int asked, const Backend& backend) {
  if (asked < 0 || asked > max_threads) {
    fail(ErrorCode::invalid_argument, "threads is {}, but must be from 0 to {}", asked,
         max_threads);
  }
  if (!backend.uses_threads()) return 1;
  return asked > 0 ? asked : platform::useful_thread_count();
}

}  // namespace

std::string_view to_string(Precision precision) {
  switch (precision) {
    case Precision::fp16: return "fp16";
    case Precision::bf16: return "bf16";
    case Precision::fp32: break;
  }
  return "fp32";
}

Session::Session(const Model& model, const SessionOptions& options)
    : model_(model), device_(options.device.backend_ ? options.device : Device::open("cpu")) {
  Target target(device_.backend_->for_session({options.precision, batch_is_fixed(model.inputs())}));
  target.allow_fallback = options.fallback;
  const int threads = threads_to_use(options.threads, *device_.backend_);
  engine_ = name_model_in_errors(model.name(), [&] {
    return std::make_unique<Engine>(
        Engine::Setup{model.file_, target, threads, options.extra_outputs});
  });
}

Session::Session(Model model, Device device, std::unique_ptr<Engine> engine)
    : model_(std::move(model)), device_(std::move(device)), engine_(std::move(engine)) {}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

const std::vector<ValueInfo>& Session::inputs() const {
  return model_.inputs();
}

const std::vector<ValueInfo>& Session::outputs() const {
  return engine_->outputs();
}

void Session::prepare(const RunOptions& options) {
  engine_->prepare({}, options);
}

void Session::prepare(ListOf<InputShape> shapes, const RunOptions& options) {
  engine_->prepare(shapes, options);
}

void Session::run(ListOf<Input> inputs, ListOf<Output> outputs, const RunOptions& options) {
  engine_->run(inputs, outputs, options);
}

std::vector<Tensor> Session::run(ListOf<Input> inputs, const RunOptions& options) {
  std::vector<Tensor> results(outputs().size());
  std::vector<Output> bound;
  bound.reserve(results.size());
  for (std::size_t i = 0; i < results.size(); ++i)
    bound.emplace_back(outputs()[i].name, results[i]);
  engine_->run(inputs, bound, options);
  return results;
}

Session Session::clone() const {
  return {model_, device_, std::make_unique<Engine>(engine_->setup())};
}

void Session::trim() {
  engine_->trim();
}

SessionReport Session::report() const {
  return engine_->report();
}

}  // namespace falconet
