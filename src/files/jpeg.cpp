// JPEG through libjpeg.
#include <array>
#include <csetjmp>
#include <cstdio>
#include <vector>

// jpeglib.h needs <cstdio> before it, and jerror.h needs jpeglib.h.
#include <jpeglib.h>

#include <jerror.h>

#include "core/fail.h"
#include "files/picture.h"

namespace falconet::files {
namespace {

constexpr int exif_marker = JPEG_APP0 + 1;
constexpr unsigned longest_marker = 0xFFFF;

class Decoder {
 public:
  Decoder() {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = &escape_;
    errors_.error_exit = give_up;
    errors_.emit_message = [](j_common_ptr common, int level) {
      // libjpeg only warns of missing or corrupt pixels, and then paints them grey.
      const int code = common->err->msg_code;
      const bool harmless =
          code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR || code == JWRN_NOT_SEQUENTIAL;
      if (level < 0 && !harmless) give_up(common);
    };
    guarded([&] { jpeg_create_decompress(&info_); });
  }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { jpeg_destroy_decompress(&info_); }

  Picture decode(std::string_view content) {
    guarded([&] {
      jpeg_mem_src(&info_, reinterpret_cast<const JOCTET*>(content.data()), content.size());
      jpeg_save_markers(&info_, exif_marker, longest_marker);
      jpeg_read_header(&info_, TRUE);
    });
    Picture picture(info_.image_width, info_.image_height);
    for (const auto* marker = info_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with(exif_prefix)) picture.orient(data.substr(exif_prefix.size()));
    }
    read_pixels(picture.pixels().data());
    return picture;
  }

 private:
  [[noreturn]] static void give_up(j_common_ptr common) {
    std::longjmp(*static_cast<std::jmp_buf*>(common->client_data), 1);
  }

  // libjpeg's errors jump back here, so `calls` must hold nothing that has a destructor.
  template <typename Calls>
  void guarded(const Calls& calls) {
    if (setjmp(escape_) == 0) return calls();
    std::array<char, JMSG_LENGTH_MAX> reason{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&info_), reason.data());
    fail(ErrorCode::invalid_argument, "cannot read this JPEG file: {}", reason.data());
  }

  void read_pixels(std::uint8_t* rgb) {
    const bool is_cmyk = info_.out_color_space == JCS_CMYK;
    if (!is_cmyk) info_.out_color_space = JCS_RGB;
    guarded([&] { jpeg_start_decompress(&info_); });
    const std::size_t components = info_.output_components;
    std::vector<JSAMPLE> row(info_.output_width * components);
    while (info_.output_scanline < info_.output_height) {
      JSAMPROW samples = row.data();
      guarded([&] { jpeg_read_scanlines(&info_, &samples, 1); });
      for (std::size_t pixel = 0; pixel < row.size(); pixel += components) {
        // CMYK is stored inverted, so each colour only needs darkening by the black.
        const int light = is_cmyk ? row[pixel + 3] : 255;
        for (int colour = 0; colour < 3; ++colour)
          *rgb++ = (row[pixel + colour] * light + 127) / 255;
      }
    }
  }

  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf escape_{};
};

}  // namespace

Picture decode_jpeg(std::string_view content) {
  return Decoder().decode(content);
}

}  // namespace falconet::files
