// Devices, models and sessions. Java's Session holds the lock that keeps calls one at a time.
#include <algorithm>

#include "boundary.h"

namespace falconet::java {
namespace {

const std::vector<ValueInfo>& declared(const Model& model, jboolean is_output) {
  return is_output == JNI_TRUE ? model.outputs() : model.inputs();
}

RunOptions run_options(jlong milliseconds, jlong token) {
  constexpr jlong longest = 1'000'000'000'000;  // Thirty years, which nanoseconds still hold.
  RunOptions options;
  if (milliseconds >= 0)
    options.timeout = std::chrono::milliseconds(std::min(milliseconds, longest));
  if (token != 0) options.cancel = *object_of<CancelToken>(token);
  return options;
}

struct NamedTensors {
  NamedTensors(JNIEnv* env, jobjectArray texts, jlongArray numbers)
      : handles(read_array(env, numbers, &JNIEnv::GetLongArrayRegion)) {
    for (const jlong handle : handles) {
      auto* text = static_cast<jbyteArray>(
          env->GetObjectArrayElement(texts, static_cast<jsize>(names.size())));
      check_java(env);
      names.push_back(read_text(env, text));
      env->DeleteLocalRef(text);
      tensors.push_back(value_of<Tensor>(handle));
    }
  }

  template <typename Bound>
  std::vector<Bound> bound() {
    std::vector<Bound> list;
    list.reserve(names.size());
    for (std::size_t i = 0; i < names.size(); ++i) list.emplace_back(names[i], tensors[i]);
    return list;
  }

  std::vector<jlong> handles;
  std::vector<std::string> names;
  std::vector<Tensor> tensors;
};

}  // namespace

FALCONET_JNI(jlong, openDevice, jbyteArray name, jbyteArray cache) {
  return guard(env, [&] {
    return new_handle(
        Device::open(read_text(env, name), {.cache_directory = read_text(env, cache)}));
  });
}

FALCONET_JNI(jlong, openModel, jbyteArray path) {
  return guard(env, [&] { return new_handle(Model::open(read_text(env, path))); });
}

FALCONET_JNI(jlong, mapModel, jint descriptor, jlong offset, jlong length) {
  return guard(env, [&] { return new_handle(Model::from_descriptor(descriptor, offset, length)); });
}

FALCONET_JNI(jlong, readModel, jobject bytes) {
  return guard(env, [&] { return new_handle(Model::from_bytes(borrow_buffer(env, bytes))); });
}

FALCONET_JNI(jbyteArray, valueName, jlong handle, jboolean is_output, jint index) {
  return guard(env, [&] {
    const auto model = object_of<Model>(handle);
    const std::vector<ValueInfo>& values = declared(*model, is_output);
    return index < std::ssize(values) ? write_text(env, values.at(index).name) : nullptr;
  });
}

FALCONET_JNI(jlongArray, valueType, jlong handle, jboolean is_output, jint index) {
  return guard(env, [&] {
    const auto model = object_of<Model>(handle);
    const ValueInfo& value = declared(*model, is_output).at(index);
    Shape shape;
    for (const Dimension& axis : value.shape.value_or(std::vector<Dimension>()))
      shape.push_back(axis.size.value_or(-1));
    return write_type(env, value.dtype, shape);
  });
}

FALCONET_JNI(jlong, createToken) {
  return guard(env, [] { return new_handle(CancelToken()); });
}

FALCONET_JNI(void, setToken, jlong handle, jboolean is_cancelled) {
  guard(env, [&] {
    const auto token = object_of<CancelToken>(handle);
    is_cancelled == JNI_TRUE ? token->cancel() : token->reset();
  });
}

FALCONET_JNI(jlong, createSession, jlong model, jlong device, jint threads, jint precision) {
  return guard(env, [&] {
    return new_handle(Session(*object_of<Model>(model), {value_of<Device>(device), threads,
                                                         static_cast<Precision>(precision)}));
  });
}

FALCONET_JNI(jlong, cloneSession, jlong session) {
  return guard(env, [&] { return new_handle(object_of<Session>(session)->clone()); });
}

FALCONET_JNI(void, prepare, jlong session, jlong milliseconds, jlong token) {
  guard(env, [&] { object_of<Session>(session)->prepare(run_options(milliseconds, token)); });
}

FALCONET_JNI(void, trim, jlong session) {
  guard(env, [&] { object_of<Session>(session)->trim(); });
}

FALCONET_JNI(jlongArray, run, jlong session, jobjectArray input_names, jlongArray input_handles,
             jobjectArray output_names, jlongArray output_handles, jlong milliseconds,
             jlong token) {
  return guard(env, [&] {
    NamedTensors inputs(env, input_names, input_handles);
    NamedTensors outputs(env, output_names, output_handles);
    const std::vector<Tensor> given = outputs.tensors;
    object_of<Session>(session)->run(inputs.bound<Input>(), outputs.bound<Output>(),
                                     run_options(milliseconds, token));
    // A Java tensor keeps its type and its memory.
    for (std::size_t i = 0; i < given.size(); ++i) {
      const Tensor& result = outputs.tensors[i];
      if (given[i] && (given[i].dtype() != result.dtype() || given[i].shape() != result.shape())) {
        fail(ErrorCode::invalid_argument, "output {} is {} {}, but its tensor is {} {}",
             quote(outputs.names[i]), result.dtype(), result.shape(), given[i].dtype(),
             given[i].shape());
      }
    }
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (outputs.handles[i] == 0) outputs.handles[i] = new_handle(outputs.tensors[i]);
    }
    return write_array(env, outputs.handles, &JNIEnv::NewLongArray, &JNIEnv::SetLongArrayRegion);
  });
}

}  // namespace falconet::java
