// PNG through libspng.
#include <spng.h>

#include <memory>
#include <new>

#include "core/fail.h"
#include "files/picture.h"

namespace falconet::files {
namespace {

void check(int status) {
  if (status != 0) {
    fail(ErrorCode::invalid_argument, "cannot read this PNG file: {}", spng_strerror(status));
  }
}

}  // namespace

Picture decode_png(std::string_view content) {
  const std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)> context(spng_ctx_new(0), spng_ctx_free);
  if (!context) throw std::bad_alloc();
  check(spng_set_png_buffer(context.get(), content.data(), content.size()));
  spng_ihdr header{};
  check(spng_get_ihdr(context.get(), &header));

  Picture picture(header.width, header.height);
  check(spng_decode_image(context.get(), picture.pixels().data(), picture.pixels().size(),
                          SPNG_FMT_RGB8, 0));
  spng_exif exif{};
  if (spng_get_exif(context.get(), &exif) == 0) picture.orient({exif.data, exif.length});
  return picture;
}

}  // namespace falconet::files
