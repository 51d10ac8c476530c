// Opening a session, asking what it takes and gives, and running it.
#include <optional>

#include "allocators.h"
#include "background.h"
#include "entries.h"
#include "model_files.h"
#include "runner.h"
#include "types.h"

namespace falconet::ort {
namespace {

template <typename Source>
SharedRunner* open_session(const Source& source, const SessionSettings* given) {
  const SessionSettings defaults;
  const SessionSettings& settings = given != nullptr ? *given : defaults;
  return new SharedRunner(std::make_shared<Runner>(open_model(source, settings), settings));
}

void open_file(const void* /*environment*/, Text path, const SessionSettings* settings,
               SharedRunner*& session) {
  session = open_session(std::filesystem::path(path), settings);
}

void open_bytes(const void* /*environment*/, const std::byte* bytes, std::size_t size,
                const SessionSettings* settings, SharedRunner*& session) {
  session = open_session(array_of(bytes, size, "the model's bytes"), settings);
}

void open_file_with_container(const void* environment, Text path, const SessionSettings* settings,
                              const void* /*container*/, SharedRunner*& session) {
  open_file(environment, path, settings, session);
}

void open_bytes_with_container(const void* environment, const std::byte* bytes, std::size_t size,
                               const SessionSettings* settings, const void* /*container*/,
                               SharedRunner*& session) {
  open_bytes(environment, bytes, size, settings, session);
}

// Gives a session's inputs, its outputs, or the initializers that a run may override.
using Listing = const std::vector<ValueInfo>& (*)(const Runner&);

const std::vector<ValueInfo>& inputs_of(const Runner& runner) {
  return runner.inputs();
}

const std::vector<ValueInfo>& outputs_of(const Runner& runner) {
  return runner.outputs();
}

const std::vector<ValueInfo>& initializers_of(const Runner& /*runner*/) {
  static const std::vector<ValueInfo> none;
  return none;
}

const ValueInfo& listed_at(const std::vector<ValueInfo>& values, std::size_t index) {
  if (index < values.size()) return values[index];
  fail(ErrorCode::invalid_argument, "the index is {}, but there are {}", index, values.size());
}

template <Listing list>
void listed_count(const SharedRunner& session, std::size_t& count) {
  count = list(*session).size();
}

template <Listing list>
void listed_name(const SharedRunner& session, std::size_t index, Allocator& allocator,
                 char*& name) {
  name = allocate_text(allocator, listed_at(list(*session), index).name).release();
}

template <Listing list>
void listed_type(const SharedRunner& session, std::size_t index, TypeInfo*& type) {
  type = new TypeInfo(describe(listed_at(list(*session), index)));
}

void listed_memory(const SharedRunner& /*session*/, const MemoryInfo** memory, std::size_t count) {
  std::ranges::fill(array_of(memory, count, "the results"), &host_memory());
}

void end_profiling(const SharedRunner& /*session*/, Allocator& allocator, char*& file) {
  file = allocate_text(allocator, "").release();
}

// The arguments of one run. An element of `results` that is not null is written in place.
class Call {
 public:
  Call(SharedRunner session, const RunSettings* settings)
      : session_(std::move(session)), cancel_(cancel_token_of(settings)) {}

  void feed(const char* const* names, const Value* const* values, std::size_t count) {
    const std::span given = array_of(values, count, "the inputs");
    inputs_.reserve(count);
    for (std::size_t i = 0; const char* name : pointers_of(names, count, "the inputs' names")) {
      const Value* value = given[i++];
      inputs_.push_back({session_->input_named(name).name, value != nullptr ? *value : Value()});
    }
  }

  void ask_for(const char* const* names, Value** results, std::size_t count) {
    results_ = array_of(results, count, "the outputs");
    outputs_.reserve(count);
    for (std::size_t i = 0; const char* name : pointers_of(names, count, "the outputs' names")) {
      const Value* value = results_[i++];
      outputs_.push_back({session_->output_named(name).name, value != nullptr ? *value : Value()});
    }
  }

  void run() {
    session_->run(std::move(inputs_), outputs_, cancel_);
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      if (results_[i] == nullptr) results_[i] = new Value();
      *results_[i] = std::move(outputs_[i].value);
    }
  }

 private:
  SharedRunner session_;
  std::optional<CancelToken> cancel_;
  std::vector<NamedValue> inputs_;
  std::vector<NamedValue> outputs_;
  std::span<Value*> results_;
};

void run_now(const SharedRunner& session, const RunSettings* settings,
             const char* const* input_names, const Value* const* inputs, std::size_t input_count,
             const char* const* output_names, std::size_t output_count, Value** outputs) {
  Call call(session, settings);
  call.feed(input_names, inputs, input_count);
  call.ask_for(output_names, outputs, output_count);
  call.run();
}

// The callback owns the status.
using RunCallback = void (*)(void* context, Value** outputs, std::size_t count, Status* status);

void run_later(const SharedRunner& session, const RunSettings* settings,
               const char* const* input_names, const Value* const* inputs, std::size_t input_count,
               const char* const* output_names, std::size_t output_count, Value** outputs,
               RunCallback callback, void* context) {
  if (callback == nullptr) fail(ErrorCode::invalid_argument, "the callback is null");
  const auto call = std::make_shared<Call>(session, settings);
  call->feed(input_names, inputs, input_count);
  call->ask_for(output_names, outputs, output_count);
  run_in_background([=] {
    Status* status = nullptr;
    try {
      call->run();
    } catch (...) {
      status = current_status("RunAsync");
    }
    callback(context, outputs, status == nullptr ? output_count : 0, status);
  });
}

}  // namespace

Entries session_entries() {
  return {
      entry<"CreateSession", open_file>(),
      entry<"CreateSessionFromArray", open_bytes>(),
      entry<"CreateSessionWithPrepackedWeightsContainer", open_file_with_container>(),
      entry<"CreateSessionFromArrayWithPrepackedWeightsContainer", open_bytes_with_container>(),
      plain_entry("ReleaseSession", release<SharedRunner>),
      entry<"Run", run_now>(),
      entry<"RunAsync", run_later>(),
      entry<"SessionEndProfiling", end_profiling>(),
      ignored_entry("SetEpDynamicOptions"),

      entry<"SessionGetInputCount", listed_count<inputs_of>>(),
      entry<"SessionGetInputName", listed_name<inputs_of>>(),
      entry<"SessionGetInputTypeInfo", listed_type<inputs_of>>(),
      entry<"SessionGetMemoryInfoForInputs", listed_memory>(),
      entry<"SessionGetOutputCount", listed_count<outputs_of>>(),
      entry<"SessionGetOutputName", listed_name<outputs_of>>(),
      entry<"SessionGetOutputTypeInfo", listed_type<outputs_of>>(),
      entry<"SessionGetMemoryInfoForOutputs", listed_memory>(),
      entry<"SessionGetOverridableInitializerCount", listed_count<initializers_of>>(),
      entry<"SessionGetOverridableInitializerName", listed_name<initializers_of>>(),
      entry<"SessionGetOverridableInitializerTypeInfo", listed_type<initializers_of>>(),
  };
}

}  // namespace falconet::ort
