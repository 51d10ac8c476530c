#include "objects.h"

#include <limits>
#include <tuple>

#include "core/fail.h"

namespace falconet::java {
namespace {

// JNI has a set of calls for each type of array.
template <typename T>
constexpr auto array_calls() {
  using Env = JNIEnv;
  if constexpr (std::is_same_v<T, jbyte>) {
    return std::tuple("[B", &Env::NewByteArray, &Env::GetByteArrayRegion, &Env::SetByteArrayRegion);
  } else if constexpr (std::is_same_v<T, jint>) {
    return std::tuple("[I", &Env::NewIntArray, &Env::GetIntArrayRegion, &Env::SetIntArrayRegion);
  } else if constexpr (std::is_same_v<T, jlong>) {
    return std::tuple("[J", &Env::NewLongArray, &Env::GetLongArrayRegion, &Env::SetLongArrayRegion);
  } else if constexpr (std::is_same_v<T, jfloat>) {
    return std::tuple("[F", &Env::NewFloatArray, &Env::GetFloatArrayRegion,
                      &Env::SetFloatArrayRegion);
  } else {
    return std::tuple("[D", &Env::NewDoubleArray, &Env::GetDoubleArrayRegion,
                      &Env::SetDoubleArrayRegion);
  }
}

}  // namespace

void check_java(JNIEnv* env) {
  if (env->ExceptionCheck() == JNI_TRUE) throw Pending();
}

void throw_in_java(JNIEnv* env, const char* kind, const char* text) {
  env->ThrowNew(static_cast<jclass>(Local(env, env->FindClass(kind)).get()), text);
  throw Pending();
}

std::string signature_of(std::string_view name) {
  return message("Lorg/falconet/{};", name);
}

Local::Local(JNIEnv* env, jobject object, std::string signature)
    : env_(env), object_(object), signature_(std::move(signature)) {
  check_java(env);
}

Local::~Local() {
  if (object_ != nullptr) env_->DeleteLocalRef(object_);
}

Local Local::of(JNIEnv* env, jobject argument, std::string signature) {
  return {env, env->NewLocalRef(required(env, argument)), std::move(signature)};
}

Global::Global(JNIEnv* env, jobject object) : object_(env->NewGlobalRef(object)) {
  if (object_ == nullptr) throw std::bad_alloc();
  env->GetJavaVM(&machine_);
}

Global::~Global() {
  if (JNIEnv* current = env()) current->DeleteGlobalRef(object_);
}

JNIEnv* Global::env() const {
  void* found = nullptr;
  return machine_->GetEnv(&found, JNI_VERSION_1_6) == JNI_OK ? static_cast<JNIEnv*>(found)
                                                             : nullptr;
}

Local call_method(JNIEnv* env, jobject object, const char* name, const Local& argument,
                  const std::string& result) {
  const Local kind(env, env->GetObjectClass(object));
  jmethodID method = env->GetMethodID(static_cast<jclass>(kind.get()), name,
                                      message("({}){}", argument.signature(), result).c_str());
  check_java(env);
  if (result != "V") return {env, env->CallObjectMethod(object, method, argument.get()), result};
  env->CallVoidMethod(object, method, argument.get());
  return {env, nullptr};
}

Local call_helper(JNIEnv* env, const char* name, const Local& argument, const std::string& result) {
  const Local found(env, env->FindClass("org/falconet/Native"));
  auto* const helpers = static_cast<jclass>(found.get());
  jmethodID method = env->GetStaticMethodID(
      helpers, name, message("({}){}", argument.signature(), result).c_str());
  check_java(env);
  return {env, env->CallStaticObjectMethod(helpers, method, argument.get()), result};
}

jobject required(JNIEnv* env, jobject object) {
  if (object == nullptr) {
    throw_in_java(env, "java/lang/NullPointerException", "an argument or an option is null");
  }
  return object;
}

jsize length_of(JNIEnv* env, jobject array) {
  return env->GetArrayLength(static_cast<jarray>(required(env, array)));
}

Local element_of(JNIEnv* env, jobject array, jsize index) {
  return {env, env->GetObjectArrayElement(static_cast<jobjectArray>(array), index)};
}

template <typename T>
std::vector<T> read_array(JNIEnv* env, jobject array) {
  const auto [signature, make, get, set] = array_calls<T>();
  using Array = decltype((env->*make)(0));
  std::vector<T> values(length_of(env, array));
  (env->*get)(static_cast<Array>(array), 0, static_cast<jsize>(values.size()), values.data());
  return values;
}

template <typename T>
Local write_array(JNIEnv* env, std::span<const T> values) {
  const auto [signature, make, get, set] = array_calls<T>();
  if (std::ssize(values) > std::numeric_limits<jsize>::max()) {
    fail(ErrorCode::invalid_argument, "{} values do not fit an array", values.size());
  }
  const auto length = static_cast<jsize>(values.size());
  const auto array = (env->*make)(length);
  Local result(env, array, signature);
  (env->*set)(array, 0, length, values.data());
  return result;
}

template std::vector<jint> read_array(JNIEnv*, jobject);
template std::vector<jlong> read_array(JNIEnv*, jobject);
template std::vector<jfloat> read_array(JNIEnv*, jobject);
template std::vector<jdouble> read_array(JNIEnv*, jobject);
template Local write_array(JNIEnv*, std::span<const jint>);
template Local write_array(JNIEnv*, std::span<const jlong>);
template Local write_array(JNIEnv*, std::span<const jfloat>);
template Local write_array(JNIEnv*, std::span<const jdouble>);

// JNI's own calls take a modified UTF-8, and Android aborts on text that is not.
std::string read_text(JNIEnv* env, jobject string) {
  const Local array =
      call_helper(env, "encode", Local::of(env, string, "Ljava/lang/String;"), "[B");
  const std::vector bytes = read_array<jbyte>(env, array.get());
  return {bytes.begin(), bytes.end()};
}

Local write_text(JNIEnv* env, std::string_view text) {
  const Local array = write_array<jbyte>(env, std::vector<jbyte>(text.begin(), text.end()));
  return call_helper(env, "decode", array, "Ljava/lang/String;");
}

AxisList read_axes(JNIEnv* env, jobject longs) {
  AxisList axes;
  for (const jlong value : read_array<jlong>(env, longs)) axes.push_back(value);
  return axes;
}

Local write_axes(JNIEnv* env, const AxisList& axes) {
  return write_array<jlong>(env, std::vector<jlong>(axes.begin(), axes.end()));
}

int ordinal_of(JNIEnv* env, jobject constant) {
  const Local kind(env, env->GetObjectClass(required(env, constant)));
  jmethodID method = env->GetMethodID(static_cast<jclass>(kind.get()), "ordinal", "()I");
  check_java(env);
  const jint ordinal = env->CallIntMethod(constant, method);
  check_java(env);
  return ordinal;
}

Local construct(JNIEnv* env, std::string_view name, std::initializer_list<Argument> arguments) {
  std::string signature = "(";
  std::vector<jvalue> values;
  for (const Argument& argument : arguments) {
    signature += argument.signature;
    values.push_back(argument.value);
  }
  const Local found(env, env->FindClass(message("org/falconet/{}", name).c_str()));
  auto* const kind = static_cast<jclass>(found.get());
  jmethodID constructor = env->GetMethodID(kind, "<init>", (signature + ")V").c_str());
  check_java(env);
  return {env, env->NewObjectA(kind, constructor, values.data()), signature_of(name)};
}

Fields::Fields(JNIEnv* env, jobject object)
    : env_(env), object_(required(env, object)), class_(env, env->GetObjectClass(object)) {}

bool Fields::flag(const char* name) const {
  return env_->GetBooleanField(object_, find(name, "Z")) == JNI_TRUE;
}

jint Fields::integer(const char* name) const {
  return env_->GetIntField(object_, find(name, "I"));
}

jlong Fields::long_integer(const char* name) const {
  return env_->GetLongField(object_, find(name, "J"));
}

jfloat Fields::number(const char* name) const {
  return env_->GetFloatField(object_, find(name, "F"));
}

Local Fields::object(const char* name, const std::string& signature) const {
  return {env_, env_->GetObjectField(object_, find(name, signature.c_str()))};
}

std::string Fields::text(const char* name) const {
  const Local string = object(name, "Ljava/lang/String;");
  return string.get() != nullptr ? read_text(env_, string.get()) : "";
}

jfieldID Fields::find(const char* name, const char* signature) const {
  jfieldID field = env_->GetFieldID(static_cast<jclass>(class_.get()), name, signature);
  check_java(env_);
  return field;
}

}  // namespace falconet::java
