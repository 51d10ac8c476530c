#include "boundary.h"

#include <mutex>
#include <unordered_map>

namespace falconet::java {
namespace {

struct Closed : std::exception {};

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
  jclass kind = env->FindClass("org/falconet/FalconetException");
  check_java(env);
  jmethodID make = env->GetMethodID(kind, "<init>", "(I[B[B)V");
  check_java(env);
  jobject thrown = env->NewObject(kind, make, static_cast<jint>(error.code()),
                                  write_text(env, error.what()), write_text(env, error.node()));
  check_java(env);
  env->Throw(static_cast<jthrowable>(thrown));
}

}  // namespace

jlong add_object(std::shared_ptr<void> object) {
  Objects& all = objects();
  const std::scoped_lock lock(all.mutex);
  all.by_handle.emplace(++all.latest, std::move(object));
  return all.latest;
}

std::shared_ptr<void> find_object(jlong handle) {
  Objects& all = objects();
  const std::scoped_lock lock(all.mutex);
  const auto found = all.by_handle.find(handle);
  if (found == all.by_handle.end()) throw Closed();
  return found->second;
}

void raise_in_java(JNIEnv* env) noexcept {
  const auto raise = [&](const char* kind, const char* text) {
    if (env->ExceptionCheck() == JNI_FALSE) env->ThrowNew(env->FindClass(kind), text);
  };
  if (env->ExceptionCheck() == JNI_TRUE) return;
  try {
    try {
      throw;
    } catch (const Error& error) {
      raise_error(env, error);
    }
  } catch (const Closed&) {
    raise("java/lang/IllegalStateException", "this object has been closed");
  } catch (const std::bad_alloc&) {
    raise("java/lang/OutOfMemoryError", "out of native memory");
  } catch (...) {
    raise("java/lang/RuntimeException", "internal error in Falconet, please report it");
  }
}

void check_java(JNIEnv* env) {
  if (env->ExceptionCheck() == JNI_TRUE) throw std::runtime_error("pending in Java");
}

std::string read_text(JNIEnv* env, jbyteArray text) {
  const std::vector bytes = read_array(env, text, &JNIEnv::GetByteArrayRegion);
  return {bytes.begin(), bytes.end()};
}

jbyteArray write_text(JNIEnv* env, std::string_view text) {
  const std::vector<jbyte> bytes(text.begin(), text.end());
  return write_array(env, bytes, &JNIEnv::NewByteArray, &JNIEnv::SetByteArrayRegion);
}

AxisList read_axes(JNIEnv* env, jlongArray axes) {
  AxisList list;
  for (const jlong value : read_array(env, axes, &JNIEnv::GetLongArrayRegion))
    list.push_back(value);
  return list;
}

jlongArray write_type(JNIEnv* env, DType dtype, const Shape& shape) {
  std::vector<jlong> values{static_cast<jlong>(dtype)};
  values.insert(values.end(), shape.begin(), shape.end());
  return write_array(env, values, &JNIEnv::NewLongArray, &JNIEnv::SetLongArrayRegion);
}

Bytes borrow_buffer(JNIEnv* env, jobject buffer) {
  const jlong capacity = env->GetDirectBufferCapacity(buffer);
  if (capacity < 0) {
    fail(ErrorCode::invalid_argument, "the buffer must be direct; use ByteBuffer.allocateDirect");
  }
  JavaVM* machine = nullptr;
  env->GetJavaVM(&machine);
  // The last holder is always inside a call from Java.
  const std::shared_ptr<_jobject> owner(env->NewGlobalRef(buffer), [machine](jobject kept) {
    JNIEnv* current = nullptr;
    if (machine->GetEnv(reinterpret_cast<void**>(&current), JNI_VERSION_1_6) == JNI_OK) {
      current->DeleteGlobalRef(kept);
    }
  });
  if (!owner) throw std::bad_alloc();
  const auto* first = static_cast<const std::byte*>(env->GetDirectBufferAddress(buffer));
  return {{first, static_cast<std::size_t>(capacity)}, owner};
}

FALCONET_JNI(void, close, jlong handle) {
  guard(env, [&] {
    Objects& all = objects();
    std::unique_lock lock(all.mutex);
    const auto entry = all.by_handle.extract(handle);
    lock.unlock();  // Ending a session takes a while.
  });
}

}  // namespace falconet::java
