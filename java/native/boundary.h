// What the JNI calls share: handles, arrays, buffers, and turning exceptions into Java's.
#pragma once

#include <jni.h>

#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "core/fail.h"
#include "falconet/falconet.h"

namespace falconet::java {

/// A handle is a number that is never given out twice, so a stale one finds nothing. Whoever has
/// looked one up keeps its object alive, whatever other threads close.
jlong add_object(std::shared_ptr<void> object);
std::shared_ptr<void> find_object(jlong handle);

template <typename T>
jlong new_handle(T object) {
  return add_object(std::make_shared<T>(std::move(object)));
}

template <typename T>
std::shared_ptr<T> object_of(jlong handle) {
  return std::static_pointer_cast<T>(find_object(handle));
}

/// For the shared handles of C++. Zero gives a default one.
template <typename T>
T value_of(jlong handle) {
  return handle != 0 ? *object_of<T>(handle) : T();
}

/// Leaves the exception that is being handled pending in Java.
void raise_in_java(JNIEnv* env) noexcept;

template <typename Work>
auto guard(JNIEnv* env, const Work& work) noexcept {
  try {
    return work();
  } catch (...) {
    raise_in_java(env);
    return decltype(work())();
  }
}

/// Throws if a call into the JVM has left an exception, which then stays the pending one.
void check_java(JNIEnv* env);

template <typename T, typename Array>
std::vector<T> read_array(JNIEnv* env, Array array, void (JNIEnv::*get)(Array, jsize, jsize, T*)) {
  if (array == nullptr) fail(ErrorCode::invalid_argument, "an array is null");
  std::vector<T> values(env->GetArrayLength(array));
  (env->*get)(array, 0, static_cast<jsize>(values.size()), values.data());
  return values;
}

template <typename T, typename Array>
Array write_array(JNIEnv* env, std::type_identity_t<std::span<const T>> values,
                  Array (JNIEnv::*make)(jsize),
                  void (JNIEnv::*set)(Array, jsize, jsize, const T*)) {
  Array array = (env->*make)(static_cast<jsize>(values.size()));
  check_java(env);
  (env->*set)(array, 0, static_cast<jsize>(values.size()), values.data());
  return array;
}

std::string read_text(JNIEnv* env, jbyteArray text);
jbyteArray write_text(JNIEnv* env, std::string_view text);
AxisList read_axes(JNIEnv* env, jlongArray axes);
/// The type's number, and then the shape.
jlongArray write_type(JNIEnv* env, DType dtype, const Shape& shape);

/// All of a direct buffer, which the JVM keeps for as long as the owner lives.
Bytes borrow_buffer(JNIEnv* env, jobject buffer);

}  // namespace falconet::java

/// Declares the native method `name` of org.falconet.Native.
#define FALCONET_JNI(result, name, ...)                                \
  extern "C" JNIEXPORT result JNICALL Java_org_falconet_Native_##name( \
      JNIEnv* env, jclass __VA_OPT__(, ) __VA_ARGS__)
