// Text generation.
#include "c/sessions.h"

// NOLINTNEXTLINE(readability-identifier-naming): C's name.
struct falconet_generator {
  falconet::Generator value;
  mutable falconet::c::CallGate gate{};
};

namespace falconet::c {
namespace {

CallGate::Scope enter(const falconet_generator* generator) {
  return CallGate::Scope(required(generator, "the generator").gate);
}

GenerateOptions generate_options(const falconet_generate_options* options) {
  const auto given = read_options(options, FALCONET_GENERATE_OPTIONS_INIT);
  const std::span stop = array_of(given.stop, given.stop_count, "stop");
  GenerateOptions wanted{.max_tokens = given.max_tokens,
                         .stop = {stop.begin(), stop.end()},
                         .temperature = given.temperature,
                         .top_k = given.top_k,
                         .top_p = given.top_p,
                         .repetition_penalty = given.repetition_penalty};
  if (given.seed >= 0) wanted.seed = given.seed;
  if (given.on_token != nullptr) {
    wanted.on_token = [call = given.on_token, user = given.user](Token token) {
      return call(user, token);
    };
  }
  return wanted;
}

}  // namespace

extern "C" {

FALCONET_API falconet_status falconet_generator_create(const falconet_model* model,
                                                       const falconet_generator_options* options,
                                                       falconet_generator** generator) {
  return create(generator, [&] {
    const auto given = read_options(options, FALCONET_GENERATOR_OPTIONS_INIT);
    return Generator(required(model, "the model").value,
                     {session_options(given.session), given.max_context, given.prefill_chunk});
  });
}

FALCONET_API falconet_status falconet_generator_clone(const falconet_generator* generator,
                                                      falconet_generator** clone) {
  return create(clone, [&] {
    const CallGate::Scope in_call = enter(generator);
    return generator->value.clone();
  });
}

FALCONET_API void falconet_generator_release(falconet_generator* generator) {
  delete generator;
}

FALCONET_API falconet_status falconet_generator_generate(falconet_generator* generator,
                                                         const int32_t* prompt, size_t count,
                                                         const falconet_generate_options* options,
                                                         const falconet_run_options* run_options,
                                                         falconet_tokens* reply) {
  return guard([&] {
    const CallGate::Scope in_call = enter(generator);
    std::vector<Token>& kept = in_call.storage().reply;
    kept = generator->value.generate(array_of(prompt, count, "the prompt"),
                                     generate_options(options), CallOptions(run_options).get());
    if (reply != nullptr) *reply = {kept.data(), kept.size()};
  });
}

FALCONET_API falconet_status falconet_generator_append(falconet_generator* generator,
                                                       const int32_t* tokens, size_t count,
                                                       int32_t which,
                                                       const falconet_run_options* run_options,
                                                       falconet_tensor* logits) {
  return guard([&] {
    const CallGate::Scope in_call = enter(generator);
    Tensor& result = required(logits, "the tensor for the logits").value;
    result = generator->value.append(array_of(tokens, count, "the tokens"),
                                     enumerator(which, Logits::all, "choice of logits"),
                                     CallOptions(run_options).get());
  });
}

FALCONET_API falconet_status falconet_generator_rewind(falconet_generator* generator,
                                                       int64_t count) {
  return guard([&] {
    const CallGate::Scope in_call = enter(generator);
    generator->value.rewind(count);
  });
}

FALCONET_API falconet_status falconet_generator_reset(falconet_generator* generator) {
  return guard([&] {
    const CallGate::Scope in_call = enter(generator);
    generator->value.reset();
  });
}

FALCONET_API falconet_status falconet_generator_tokens(const falconet_generator* generator,
                                                       falconet_tokens* context) {
  return guard([&] {
    const std::vector<Token>& tokens = required(generator, "the generator").value.tokens();
    required(context, "the result") = {tokens.data(), tokens.size()};
  });
}

FALCONET_API falconet_status falconet_generator_report(falconet_generator* generator,
                                                       falconet_report* report) {
  return guard([&] {
    const CallGate::Scope in_call = enter(generator);
    in_call.storage().write_report(generator->value.report(), report);
  });
}

}  // extern "C"
}  // namespace falconet::c
