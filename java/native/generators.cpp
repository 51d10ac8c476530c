// Text generation. Java's Generator keeps its calls one at a time.
#include "sessions.h"

namespace falconet::java {
namespace {

// The listener must outlive the options.
GenerateOptions read_generate_options(JNIEnv* env, const Fields& given, const Local& listener) {
  GenerateOptions options{.max_tokens = given.long_integer("maxTokens"),
                          .stop = read_array<jint>(env, given.object("stop", "[I").get()),
                          .temperature = given.number("temperature"),
                          .top_k = given.integer("topK"),
                          .top_p = given.number("topP"),
                          .repetition_penalty = given.number("repetitionPenalty")};
  if (const jlong seed = given.long_integer("seed"); seed >= 0) options.seed = seed;
  if (listener.get() == nullptr) return options;
  const Local kind(env, env->GetObjectClass(listener.get()));
  jmethodID method = env->GetMethodID(static_cast<jclass>(kind.get()), "onToken", "(I)Z");
  check_java(env);
  options.on_token = [env, object = listener.get(), method](Token token) {
    const jboolean goes_on = env->CallBooleanMethod(object, method, token);
    check_java(env);
    return goes_on == JNI_TRUE;
  };
  return options;
}

}  // namespace

FALCONET_JNI(jlong, Generator, create, jobject model, jobject options, jobject state_pairs) {
  return guard(env, [&] {
    const Fields given(env, options);
    const Local session = given.object("session", signature_of("SessionOptions"));
    const GeneratorOptions wanted{read_session_options(env, session.get(), state_pairs),
                                  given.long_integer("maxContext"),
                                  given.long_integer("prefillChunk")};
    return new_handle(Generator(value_of<Model>(env, model), wanted));
  });
}

FALCONET_JNI(jobject, Generator, generateLocked, jobject prompt, jobject options,
             jobject run_options) {
  return guard(env, [&] {
    const auto generator = object_of<Generator>(env, self);
    const Fields given(env, options);
    const Local listener = given.object("listener", signature_of("GenerateOptions$Listener"));
    const std::vector reply = generator->generate(read_array<jint>(env, prompt),
                                                  read_generate_options(env, given, listener),
                                                  CallOptions(env, run_options).get());
    return write_array<jint>(env, reply);
  });
}

FALCONET_JNI(jobject, Generator, appendLocked, jobject tokens, jobject which, jobject run_options) {
  return guard(env, [&] {
    const auto generator = object_of<Generator>(env, self);
    return write_tensor(env, generator->append(read_array<jint>(env, tokens),
                                               static_cast<Logits>(ordinal_of(env, which)),
                                               CallOptions(env, run_options).get()));
  });
}

FALCONET_JNI(void, Generator, rewindLocked, jlong count) {
  guard(env, [&] { object_of<Generator>(env, self)->rewind(count); });
}

FALCONET_JNI(void, Generator, resetLocked) {
  guard(env, [&] { object_of<Generator>(env, self)->reset(); });
}

FALCONET_JNI(jobject, Generator, tokensLocked) {
  return guard(env,
               [&] { return write_array<jint>(env, object_of<Generator>(env, self)->tokens()); });
}

FALCONET_JNI(jlong, Generator, copyLocked) {
  return guard(env, [&] { return new_handle(object_of<Generator>(env, self)->clone()); });
}

FALCONET_JNI(jobject, Generator, reportLocked) {
  return guard(env, [&] { return write_report(env, object_of<Generator>(env, self)->report()); });
}

}  // namespace falconet::java
