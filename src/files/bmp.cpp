// BMP through stb_image. None of its other readers is compiled in.
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#include <stb_image.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "core/fail.h"
#include "files/picture.h"

namespace falconet::files {
namespace {

// Read through callbacks, since stb makes up zeros past the end of memory and does not say so.
struct Source {
  std::string_view rest;
  bool ran_out = false;
};

constexpr stbi_io_callbacks callbacks{
    .read =
        [](void* user, char* destination, int wanted) {
          Source& source = *static_cast<Source*>(user);
          source.ran_out = source.ran_out || source.rest.empty();
          const std::size_t copied = source.rest.copy(destination, wanted);
          source.rest.remove_prefix(copied);
          return static_cast<int>(copied);
        },
    .skip =
        [](void* user, int count) {
          std::string_view& rest = static_cast<Source*>(user)->rest;
          rest.remove_prefix(std::min<std::size_t>(count, rest.size()));
        },
    .eof = [](void* user) { return static_cast<Source*>(user)->rest.empty() ? 1 : 0; }};

[[noreturn]] void refuse(std::string_view reason) {
  fail(ErrorCode::invalid_argument, "cannot read this BMP file: {}", reason);
}

}  // namespace

Picture decode_bmp(std::string_view content) {
  int width = 0;
  int height = 0;
  Source source{content};
  if (stbi_info_from_callbacks(&callbacks, &source, &width, &height, nullptr) == 0) {
    refuse("its header is damaged, or its pixels are compressed");
  }
  Picture picture(width, std::abs(std::int64_t{height}));  // Negative for rows stored top down.

  source = {content};
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> pixels(
      stbi_load_from_callbacks(&callbacks, &source, &width, &height, nullptr, STBI_rgb),
      stbi_image_free);
  if (!pixels) refuse(stbi_failure_reason());
  if (source.ran_out) refuse("it is cut short");
  std::copy_n(pixels.get(), picture.pixels().size(), picture.pixels().begin());
  return picture;
}

}  // namespace falconet::files
