// Replaces the codecs and the drawing by errors, in a build without FALCONET_PICTURE_FILES.
#include "core/fail.h"
#include "falconet/drawing.h"
#include "files/picture.h"

namespace falconet {
namespace {

[[noreturn]] void refuse_pictures() {
  fail(ErrorCode::unsupported,
       "this build reads, draws and writes no picture files; give the input as a .npy file");
}

}  // namespace

void draw_detections(const Tensor& /*pixels*/, std::span<const Detection> /*detections*/,
                     std::span<const std::string> /*labels*/) {
  refuse_pictures();
}

void draw_keypoints(const Tensor& /*pixels*/, std::span<const Keypoint> /*keypoints*/,
                    float /*min_score*/) {
  refuse_pictures();
}

namespace files {

Picture decode_bmp(std::string_view /*content*/) {
  refuse_pictures();
}

Picture decode_jpeg(std::string_view /*content*/) {
  refuse_pictures();
}

Picture decode_png(std::string_view /*content*/) {
  refuse_pictures();
}

std::string encode_jpeg(const Tensor& /*pixels*/, int /*quality*/) {
  refuse_pictures();
}

std::string encode_png(const Tensor& /*pixels*/) {
  refuse_pictures();
}

}  // namespace files
}  // namespace falconet
