// Opening models, and what they declare.
#include "boundary.h"

namespace falconet::java {
namespace {

ModelOptions model_options(JNIEnv* env, jobject options) {
  const Fields given(env, options);
  ModelOptions wanted{.name = given.text("name"), .signature = given.text("signature")};
  const Local resolver = given.object("externalData", signature_of("ModelOptions$Resolver"));
  if (resolver.get() == nullptr) return wanted;
  // It is only called while the model is opened, on this thread.
  wanted.external_data =
      [env, kept = std::make_shared<Global>(env, resolver.get())](const std::string& location) {
        const Local buffer = call_method(env, kept->get(), "resolve", write_text(env, location),
                                         "Ljava/nio/ByteBuffer;");
        if (buffer.get() == nullptr) {
          fail(ErrorCode::io, "the resolver has no external data {}", quote(location));
        }
        return borrow_buffer(env, buffer.get());
      };
  return wanted;
}

Local write_property(JNIEnv* env, const std::pair<const std::string, std::string>& property) {
  return write_list(env, std::array{property.first, property.second}, write_text);
}

}  // namespace

Local write_model(JNIEnv* env, const Model& model) {
  return construct(env, "Model", {new_handle(model)});
}

Local write_value_info(JNIEnv* env, const ValueInfo& value) {
  std::vector<jlong> sizes;
  std::vector<std::string> names;
  for (const Dimension& axis : value.shape.value_or(std::vector<Dimension>())) {
    sizes.push_back(axis.size.value_or(-1));
    names.push_back(axis.name);
  }
  return construct(env, "ValueInfo",
                   {write_text(env, value.name), static_cast<jint>(value.dtype),
                    value.shape ? write_array<jlong>(env, sizes) : Local(env, nullptr, "[J"),
                    write_list(env, names, write_text), value.is_sequence, value.is_optional});
}

FALCONET_JNI(jobject, Model, open, jstring path, jobject options) {
  return guard(env, [&] {
    const std::string text = read_text(env, path);
    if (text.find('\0') != std::string::npos) {
      fail(ErrorCode::invalid_argument, "the path {} holds a zero byte", quote(text));
    }
    return write_model(env, Model::open(text, model_options(env, options)));
  });
}

FALCONET_JNI(jobject, Model, fromDescriptor, jint descriptor, jlong offset, jlong length,
             jobject options) {
  return guard(env, [&] {
    return write_model(
        env, Model::from_descriptor(descriptor, offset, length, model_options(env, options)));
  });
}

FALCONET_JNI(jobject, Model, fromBuffer, jobject bytes, jobject options) {
  return guard(env, [&] {
    return write_model(env,
                       Model::from_bytes(borrow_buffer(env, bytes), model_options(env, options)));
  });
}

FALCONET_JNI(jobject, Model, inputs) {
  return guard(
      env, [&] { return write_list(env, value_of<Model>(env, self).inputs(), write_value_info); });
}

FALCONET_JNI(jobject, Model, outputs) {
  return guard(
      env, [&] { return write_list(env, value_of<Model>(env, self).outputs(), write_value_info); });
}

FALCONET_JNI(jobject, Model, metadata) {
  return guard(env, [&] {
    const ModelMetadata file = value_of<Model>(env, self).metadata();
    const auto opset = file.opsets.find("");
    return construct(env, "ModelMetadata",
                     {write_text(env, file.producer_name), write_text(env, file.producer_version),
                      write_text(env, file.graph_name), write_text(env, file.domain),
                      write_text(env, file.description), jlong{file.model_version},
                      jlong{file.ir_version}, jlong{opset != file.opsets.end() ? opset->second : 0},
                      write_list(env, file.properties, write_property)});
  });
}

}  // namespace falconet::java
