// Tensors, pictures and detections. Every view of a buffer is checked against its capacity.
#include <algorithm>

#include "boundary.h"
#include "core/geometry.h"
#include "image/pixel_format.h"

namespace falconet::java {
namespace {

Tensor plane_in(JNIEnv* env, jobjectArray planes, jsize number, const Shape& shape,
                std::span<const jlong> strides) {
  const Bytes bytes = borrow_buffer(env, env->GetObjectArrayElement(planes, number));
  const std::span own = strides.subspan(2 * static_cast<std::size_t>(number));
  return Tensor::wrap(bytes.data.data(), DType::u8, {std::ssize(bytes.data)}, {}, bytes.owner)
      .view(0, shape, {own[0], own[1], 1});
}

ToTensorOptions picture_options(std::span<const jint> choices, std::span<const jfloat> levels) {
  const auto three = [&](std::size_t first) {
    return std::array{levels[first], levels[first + 1], levels[first + 2]};
  };
  ToTensorOptions options{.rotation = choices[0],
                          .mirror = choices[1] != 0,
                          .fit = static_cast<Fit>(choices[2]),
                          .sampling = static_cast<Sampling>(choices[3]),
                          .layout = static_cast<TensorLayout>(choices[4]),
                          .order = static_cast<ChannelOrder>(choices[5]),
                          .mean = three(0),
                          .padding = three(3)};
  if (choices.size() > 6) options.crop = {choices[6], choices[7], choices[8], choices[9]};
  if (levels.size() > 6) options.deviation = three(6);
  return options;
}

Transform read_transform(JNIEnv* env, jdoubleArray matrix) {
  const std::vector entries = read_array(env, matrix, &JNIEnv::GetDoubleArrayRegion);
  Transform transform;
  if (entries.size() != transform.matrix.size()) {
    fail(ErrorCode::invalid_argument, "a transform has 9 entries, not {}", entries.size());
  }
  std::ranges::copy(entries, transform.matrix.begin());
  return transform;
}

}  // namespace

FALCONET_JNI(jlong, wrap, jobject buffer, jboolean is_writable, jint dtype, jlongArray shape) {
  return guard(env, [&] {
    const Bytes bytes = borrow_buffer(env, buffer);
    const TensorType type{static_cast<DType>(dtype), read_axes(env, shape)};
    if (type.bytes() > bytes.data.size()) {
      fail(ErrorCode::invalid_argument, "{} {} takes {} bytes, but the buffer has {} left",
           type.dtype, type.shape, type.bytes(), bytes.data.size());
    }
    const auto wrap = [&](auto* first) {
      return new_handle(Tensor::wrap(first, type.dtype, type.shape, {}, bytes.owner));
    };
    return is_writable == JNI_TRUE ? wrap(const_cast<std::byte*>(bytes.data.data()))
                                   : wrap(bytes.data.data());
  });
}

FALCONET_JNI(jlong, zeros, jint dtype, jlongArray shape, jlong device) {
  return guard(env, [&] {
    return new_handle(
        Tensor::zeros(static_cast<DType>(dtype), read_axes(env, shape), value_of<Device>(device)));
  });
}

FALCONET_JNI(jlong, view, jlong tensor, jlong offset, jlongArray shape, jlongArray strides) {
  return guard(env, [&] {
    return new_handle(
        value_of<Tensor>(tensor).view(offset, read_axes(env, shape), read_axes(env, strides)));
  });
}

FALCONET_JNI(jlongArray, tensorType, jlong handle) {
  return guard(env, [&] {
    const auto tensor = value_of<Tensor>(handle);
    return write_type(env, tensor.dtype(), tensor.shape());
  });
}

FALCONET_JNI(void, convert, jlong source, jlong destination, jdouble scale, jdouble shift) {
  guard(env,
        [&] { convert(value_of<Tensor>(source), value_of<Tensor>(destination), {scale, shift}); });
}

FALCONET_JNI(jdoubleArray, toTensor, jobjectArray planes, jlongArray plane_strides,
             jintArray description, jlong tensor, jintArray choices, jfloatArray levels) {
  return guard(env, [&] {
    const std::vector strides = read_array(env, plane_strides, &JNIEnv::GetLongArrayRegion);
    const std::vector given = read_array(env, description, &JNIEnv::GetIntArrayRegion);
    const auto format = static_cast<PixelFormat>(given[0]);
    const Index width = given[2];
    const Index height = given[3];
    const Tensor pixels = plane_in(env, planes, 0, {height, width, pixel_bytes(format)}, strides);
    const auto chroma = [&](jsize number) {
      return plane_in(env, planes, number, {(height + 1) / 2, (width + 1) / 2, 1}, strides);
    };
    // The argument keeps the buffers alive until this returns.
    ImageView image = env->GetArrayLength(planes) == 1
                          ? ImageView::of(pixels, format)
                          : ImageView::of(pixels, chroma(1), chroma(2));
    image.space = static_cast<YuvSpace>(given[1]);
    const Transform back =
        to_tensor(image, value_of<Tensor>(tensor),
                  picture_options(read_array(env, choices, &JNIEnv::GetIntArrayRegion),
                                  read_array(env, levels, &JNIEnv::GetFloatArrayRegion)));
    return write_array(env, back.matrix, &JNIEnv::NewDoubleArray, &JNIEnv::SetDoubleArrayRegion);
  });
}

FALCONET_JNI(jfloatArray, detect, jlong handle, jintArray given_sizes, jfloatArray given_limits,
             jdoubleArray matrix) {
  return guard(env, [&] {
    const auto output = value_of<Tensor>(handle);
    const std::vector sizes = read_array(env, given_sizes, &JNIEnv::GetIntArrayRegion);
    const std::vector limits = read_array(env, given_limits, &JNIEnv::GetFloatArrayRegion);
    const Transform back = read_transform(env, matrix);
    const DetectorOptions options{
        static_cast<DetectorHead>(sizes[0]), sizes[1], sizes[2], limits[0], sizes[3], sizes[4]};
    std::vector<Detection> detections;
    decode_detections(output, options, detections);
    suppress(detections, {.max_overlap = limits[1]});
    map_back(detections, back, sizes[5], sizes[6]);

    std::vector<jfloat> values;
    std::vector<Keypoint> keypoints(options.keypoints);
    for (const Detection& detection : detections) {
      const auto [left, top, right, bottom] = detection.box;
      values.insert(values.end(), {left, top, right, bottom, detection.score,
                                   static_cast<float>(detection.label)});
      if (keypoints.empty()) continue;
      decode_keypoints(output, options, detection, keypoints);
      map_back(keypoints, back);
      for (const auto& [x, y, score] : keypoints) values.insert(values.end(), {x, y, score});
    }
    return write_array(env, values, &JNIEnv::NewFloatArray, &JNIEnv::SetFloatArrayRegion);
  });
}

}  // namespace falconet::java
