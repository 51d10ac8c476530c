#include "boundary.h"

#include <mutex>
#include <unordered_map>
#include "core/current_error.h"

namespace falconet::java {
namespace {

struct Objects {
  std::mutex mutex;
  std::unordered_map<jlong, std::shared_ptr<void>> by_handle;
  jlong latest = 0;
};

// Never destroyed: at exit the JVM is gone, and its other threads may still be in a call.
Objects& objects() {
  static auto* const all = new Objects;
  return *all;
}

void raise_error(JNIEnv* env, const Error& error) {
  const Local thrown = construct(env, "FalconetException",
                                 {static_cast<jint>(error.code()), write_text(env, error.what()),
                                  write_text(env, error.node())});
  env->Throw(static_cast<jthrowable>(thrown.get()));
}

}  // namespace

jlong add_object(std::shared_ptr<void> object) {
  Objects& all = objects();
  const std::scoped_lock lock(all.mutex);
  all.by_handle.emplace(++all.latest, std::move(object));
  return all.latest;
}

std::shared_ptr<void> find_object(JNIEnv* env, jobject resource) {
  const jlong handle = Fields(env, resource).long_integer("handle");
  Objects& all = objects();
  std::unique_lock lock(all.mutex);
  if (const auto found = all.by_handle.find(handle); found != all.by_handle.end()) {
    return found->second;
  }
  lock.unlock();
  throw_in_java(env, "java/lang/IllegalStateException", "this object has been closed");
}

Bytes borrow_buffer(JNIEnv* env, jobject buffer) {
  const std::string type = "Ljava/nio/ByteBuffer;";
  const Local rest = call_helper(env, "remaining", Local::of(env, buffer, type), type);
  const auto* first = static_cast<const std::byte*>(env->GetDirectBufferAddress(rest.get()));
  const auto size = static_cast<std::size_t>(env->GetDirectBufferCapacity(rest.get()));
  return {{first, size}, std::make_shared<Global>(env, rest.get())};
}

void raise_in_java(JNIEnv* env) noexcept try {
  // One that is pending came first, whatever the engine has made of it on the way here.
  check_java(env);
  raise_error(env, current_error());
} catch (...) {
  if (env->ExceptionCheck() == JNI_TRUE) return;
  env->ThrowNew(env->FindClass("java/lang/OutOfMemoryError"), "out of native memory");
}

FALCONET_JNI(void, Resource, release, jlong handle) {
  guard(env, [&] {
    Objects& all = objects();
    std::unique_lock lock(all.mutex);
    const auto entry = all.by_handle.extract(handle);
    lock.unlock();  // Ending a session takes a while.
  });
}

}  // namespace falconet::java
