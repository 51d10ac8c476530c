// Inputs and outputs that are bound to a session once, for any number of runs.
#include "allocators.h"
#include "entries.h"
#include "runner.h"

namespace falconet::ort {
namespace {

// The names are those that the session holds.
struct Binding {
  SharedRunner session;
  std::vector<NamedValue> inputs{};
  std::vector<NamedValue> outputs{};  // As bound: a null tensor where each run gives a new result.
  std::vector<NamedValue> results{};  // The same, with what the latest run gave.
};

void bind_to(std::vector<NamedValue>& bound, std::string_view name, const Value& value) {
  const auto found = std::ranges::find(bound, name, &NamedValue::name);
  if (found == bound.end()) {
    bound.push_back({name, value});
  } else {
    found->value = value;
  }
}

void create_binding(const SharedRunner& session, Binding*& binding) {
  binding = new Binding{session};
}

void bind_input(Binding& binding, Text name, const Value& value) {
  bind_to(binding.inputs, binding.session->input_named(name).name, value);
}

void bind_output(Binding& binding, Text name, const Value& value) {
  const std::string& held = binding.session->output_named(name).name;
  bind_to(binding.outputs, held, value);
  bind_to(binding.results, held, value);
}

void bind_output_to_device(Binding& binding, Text name, const MemoryInfo& memory) {
  require_host(memory);
  bind_output(binding, name, Tensor());
}

void clear_inputs(Binding* binding) noexcept {
  if (binding != nullptr) binding->inputs.clear();
}

void clear_outputs(Binding* binding) noexcept {
  if (binding == nullptr) return;
  binding->outputs.clear();
  binding->results.clear();
}

void run_binding(const SharedRunner& session, const RunSettings* settings, Binding& binding) {
  binding.results = binding.outputs;
  session->run(binding.inputs, binding.results, cancel_token_of(settings));
}

// The names follow each other in one buffer, with nothing between them.
void bound_names(const Binding& binding, Allocator& allocator, char*& names, std::size_t*& lengths,
                 std::size_t& count) {
  count = binding.results.size();
  Allocated<std::size_t> sizes = allocate<std::size_t>(allocator, count);
  std::string joined;
  for (std::size_t i = 0; i < count; ++i) {
    joined += binding.results[i].name;
    sizes.get()[i] = binding.results[i].name.size();
  }
  names = count > 0 ? allocate_text(allocator, joined).release() : nullptr;
  lengths = sizes.release();
}

void bound_values(const Binding& binding, Allocator& allocator, Value**& values,
                  std::size_t& count) {
  std::vector<std::unique_ptr<Value>> copies;
  copies.reserve(binding.results.size());
  for (const NamedValue& each : binding.results) {
    copies.push_back(std::make_unique<Value>(each.value));
  }
  values = hand_over(allocator, copies);
  count = copies.size();
}

}  // namespace

Entries binding_entries() {
  return {
      entry<"CreateIoBinding", create_binding>(),
      plain_entry("ReleaseIoBinding", release<Binding>),
      entry<"BindInput", bind_input>(),
      entry<"BindOutput", bind_output>(),
      entry<"BindOutputToDevice", bind_output_to_device>(),
      plain_entry("ClearBoundInputs", clear_inputs),
      plain_entry("ClearBoundOutputs", clear_outputs),
      entry<"RunWithBinding", run_binding>(),
      entry<"GetBoundOutputNames", bound_names>(),
      entry<"GetBoundOutputValues", bound_values>(),
      ignored_entry("SynchronizeBoundInputs"),
      ignored_entry("SynchronizeBoundOutputs"),
  };
}

}  // namespace falconet::ort
