#include "runner.h"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "boundary.h"
#include "falconet/version.h"

namespace falconet::ort {

// The memory of one output's results that the program has released. Later runs write there, since
// fresh pages for a large result can cost as much as computing it.
class OutputBuffers {
 public:
  /// Null if there is none.
  Tensor take() {
    const std::scoped_lock lock(mutex_);
    for (Tensor& spare : spares_) {
      if (spare) return std::exchange(spare, {});
    }
    return {};
  }

  /// The same elements, whose memory comes back to `home` when nothing refers to them any more.
  static Tensor lend(const Tensor& result, const std::shared_ptr<OutputBuffers>& home) {
    void* data = result.map<std::byte>().data();
    auto give_back = [result, home = std::weak_ptr(home)](const void* /*data*/) {
      if (const std::shared_ptr buffers = home.lock()) buffers->keep(result);
    };
    return Tensor::wrap(data, result.dtype(), result.shape(), {}, {data, std::move(give_back)});
  }

 private:
  void keep(const Tensor& released) {
    const std::scoped_lock lock(mutex_);
    const auto vacant = std::ranges::find_if(spares_, [](const Tensor& spare) { return !spare; });
    if (vacant != spares_.end()) *vacant = released;
  }

  std::mutex mutex_;
  std::array<Tensor, 2> spares_;  // A result that is fed back alternates between two.
};

// Borrows an idle clone, or makes another, which shares the packed weights.
class Runner::Lease {
 public:
  explicit Lease(Runner& runner) : runner_(runner), session_(take(runner)) {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    const std::scoped_lock lock(runner_.mutex_);
    runner_.idle_.push_back(std::move(session_));
  }

  Session* operator->() { return &session_; }

 private:
  static Session take(Runner& runner) {
    std::unique_lock lock(runner.mutex_);
    if (runner.idle_.empty()) {
      runner.idle_.reserve(++runner.clones_);  // So that giving it back cannot fail.
      lock.unlock();
      return runner.prototype_.clone();
    }
    Session session = std::move(runner.idle_.back());
    runner.idle_.pop_back();
    return session;
  }

  Runner& runner_;
  Session session_;
};

// Where the engine puts one output.
struct Runner::Result {
  Value value;
  std::shared_ptr<OutputBuffers> home{};  // Null if the memory is the program's.
  bool is_absent = false;

  void deliver(NamedValue& output);
};

namespace {

SessionOptions options_for(const SessionSettings& settings) {
  SessionOptions options = options_from_variables();
  const int asked = settings.uses_global_threads ? current_environment().threads : settings.threads;
  options.threads = std::max(asked, 0);
  return options;
}

void override_size(Dimension& axis, const ByName<std::int64_t>& sizes, const std::string& key) {
  const auto found = sizes.find(key);
  if (key.empty() || found == sizes.end()) return;
  if (axis.size.value_or(found->second) != found->second) {
    fail(ErrorCode::invalid_argument, R"(axis "{}" has size {}, and cannot be given {})", key,
         *axis.size, found->second);
  }
  axis.size = found->second;
}

std::vector<ValueInfo> with_overrides(std::vector<ValueInfo> values,
                                      const SessionSettings& settings) {
  for (ValueInfo& value : values) {
    if (!value.shape) continue;
    for (Dimension& axis : *value.shape) {
      override_size(axis, settings.sizes_by_denotation, axis.denotation);
      override_size(axis, settings.sizes_by_name, axis.name);
      if (axis.size) axis.name.clear();
    }
  }
  return values;
}

const ValueInfo& find_named(const std::vector<ValueInfo>& values, std::string_view name,
                            std::string_view role) {
  const auto found = std::ranges::find(values, name, &ValueInfo::name);
  if (found != values.end()) return *found;
  fail(ErrorCode::invalid_argument, R"(the model has no {} named "{}")", role, name);
}

void log_opening(const Session& session, const SessionSettings& settings) {
  const Logger logger = settings.logger();
  const SessionReport report = session.report();
  const std::string& name = session.model().name();
  logger.write(Severity::info,
               fmt::format("version {} runs {} on {} in {}; threads: {}", version(),
                           name.empty() ? "a model from memory" : name, report.device,
                           to_string(report.precision), report.threads));
  if (settings.writes_profile) {
    logger.write(Severity::warning, "no profile is written; `falconet profile` writes one");
  }
  if (settings.writes_model) {
    logger.write(Severity::warning, "no optimized model is written; `falconet convert` writes one");
  }
}

bool overlap(const Tensor& a, const Tensor& b) {
  if (!a || !b) return false;
  const Mapping first = a.map<const std::byte>();
  const Mapping second = b.map<const std::byte>();
  return std::less()(first.begin(), second.end()) && std::less()(second.begin(), first.end());
}

// Replaces each input that shares memory with an output by a copy. Gives whether there was any.
bool separate(std::span<NamedValue> inputs, std::span<const NamedValue> outputs) {
  bool found = false;
  for (NamedValue& input : inputs) {
    Tensor* read = std::get_if<Tensor>(&input.value);
    const auto overwrites = [&](const NamedValue& output) {
      const Tensor* written = std::get_if<Tensor>(&output.value);
      return written != nullptr && overlap(*read, *written);
    };
    if (read == nullptr || std::ranges::none_of(outputs, overwrites)) continue;
    const Tensor copy = Tensor::uninitialized(read->dtype(), read->shape());
    std::ranges::copy(read->map<const std::byte>(), copy.map<std::byte>().begin());
    *read = copy;
    found = true;
  }
  return found;
}

void require_fit(std::string_view name, const Tensor& given, const Tensor& result) {
  if (result && result.dtype() == given.dtype() && result.shape() == given.shape()) return;
  fail(ErrorCode::invalid_argument, R"(output "{}" is {} {}, but the tensor for it is {} {})", name,
       result ? to_string(result.dtype()) : "an empty optional", to_string(result.shape()),
       to_string(given.dtype()), to_string(given.shape()));
}

}  // namespace

Runner::Runner(const Model& model, const SessionSettings& settings)
    : prototype_(model, options_for(settings)),
      inputs_(with_overrides(prototype_.inputs(), settings)),
      outputs_(with_overrides(prototype_.outputs(), settings)),
      buffers_(outputs_.size()) {
  for (auto& buffers : buffers_) buffers = std::make_shared<OutputBuffers>();
  log_opening(prototype_, settings);
  prepare_if_fixed();
}

const ValueInfo& Runner::input_named(std::string_view name) const {
  return find_named(inputs_, name, "input");
}

const ValueInfo& Runner::output_named(std::string_view name) const {
  return find_named(outputs_, name, "output");
}

const std::shared_ptr<OutputBuffers>& Runner::buffers_of(const ValueInfo& output) const {
  return buffers_[static_cast<std::size_t>(&output - outputs_.data())];
}

void Runner::prepare_if_fixed() {
  std::vector<InputShape> shapes;
  for (const ValueInfo& input : inputs_) {
    if (!input.shape || input.is_sequence || input.is_optional) return;
    Shape shape;
    for (const Dimension& axis : *input.shape) {
      if (!axis.size) return;
      shape.push_back(*axis.size);
    }
    shapes.push_back({input.name, shape});
  }
  Lease(*this)->prepare(shapes);
}

Input Runner::bind_input(NamedValue& input) const {
  Tensor* tensor = std::get_if<Tensor>(&input.value);
  if (tensor == nullptr) return {input.name, std::get<Sequence>(input.value)};
  const ValueInfo& declared = input_named(input.name);
  if (!*tensor || !declared.shape || declared.is_sequence) return {input.name, *tensor};
  // ONNX Runtime does not check a scalar's rank, and programs rely on that.
  if (declared.shape->empty() && tensor->element_count() == 1) *tensor = tensor->reshape({});
  const auto agrees = [](std::int64_t size, const Dimension& axis) {
    return axis.size.value_or(size) == size;
  };
  if (!std::ranges::equal(tensor->shape(), *declared.shape, agrees)) {
    fail(ErrorCode::invalid_argument, R"(input "{}" has shape {}, but the session takes {})",
         input.name, to_string(tensor->shape()), shape_to_string(declared));
  }
  return {input.name, *tensor};
}

Runner::Result Runner::start_result(const NamedValue& output) const {
  const ValueInfo& declared = output_named(output.name);
  const Tensor* given = std::get_if<Tensor>(&output.value);
  if (given != nullptr && *given) return {*given};
  const std::shared_ptr<OutputBuffers>& home = buffers_of(declared);
  return {declared.is_sequence ? Value(Sequence()) : Value(home->take()), home};
}

void Runner::Result::deliver(NamedValue& output) {
  if (!home) {
    require_fit(output.name, std::get<Tensor>(output.value), std::get<Tensor>(value));
  } else if (is_absent) {
    output.value = Tensor();
  } else if (const Tensor* tensor = std::get_if<Tensor>(&value)) {
    output.value = OutputBuffers::lend(*tensor, home);
  } else {
    output.value = std::move(value);
  }
}

void Runner::run(std::vector<NamedValue> inputs, std::span<NamedValue> outputs,
                 const std::optional<CancelToken>& cancel) {
  std::vector<Input> fed;
  fed.reserve(inputs.size());
  for (NamedValue& input : inputs) fed.push_back(bind_input(input));

  std::vector<Result> results;
  results.reserve(outputs.size());  // The engine's outputs point into it.
  std::vector<Output> wanted;
  wanted.reserve(outputs.size());
  for (const NamedValue& output : outputs) {
    Result& result = results.emplace_back(start_result(output));
    std::visit([&](auto& value) { wanted.emplace_back(output.name, value); }, result.value);
    wanted.back().is_absent = &result.is_absent;
  }

  Lease session(*this);
  try {
    session->run(fed, wanted, {.cancel = cancel});
  } catch (const Error& error) {
    // The engine updates only a cache in place, and refuses any other overlap before it starts.
    if (error.code() != ErrorCode::invalid_argument || !separate(inputs, outputs)) throw;
    session->run(fed, wanted, {.cancel = cancel});
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) results[i].deliver(outputs[i]);
}

}  // namespace falconet::ort
