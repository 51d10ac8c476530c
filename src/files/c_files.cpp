// The C interface to picture files.
#include "c/boundary.h"
#include "falconet/files.h"

falconet_status falconet_read_picture(const char* path, falconet_tensor** pixels) {
  using namespace falconet;
  return c::create(pixels, [&] { return read_picture(c::text_of(path, "the path")); });
}

falconet_status falconet_write_picture(const char* path, const falconet_tensor* pixels,
                                       int32_t quality) {
  using namespace falconet;
  return c::guard(
      [&] { write_picture(c::text_of(path, "the path"), c::tensor_of(pixels), quality); });
}
