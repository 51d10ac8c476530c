// Reads a picture's EXIF orientation, through libexif.
#include <libexif/exif-data.h>

#include <memory>

#include "files/picture.h"

namespace falconet::files {

void Picture::orient(std::string_view exif) {
  const std::string segment = std::string(exif_prefix).append(exif);
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(segment.data()),
                              segment.size()),
      exif_data_unref);
  if (!data) return;
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return;
  orientation_ = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
}

}  // namespace falconet::files
