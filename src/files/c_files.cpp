// The C interface to picture files.
#include "c/boundary.h"
#include "falconet/files.h"

namespace falconet::c {
extern "C" {

FALCONET_API falconet_status falconet_read_picture(const char* path, falconet_tensor** pixels) {
  return create(pixels, [&] { return read_picture(text_of(path, "the path")); });
}

FALCONET_API falconet_status falconet_write_picture(const char* path, const falconet_tensor* pixels,
                                                    int32_t quality) {
  return guard([&] { write_picture(text_of(path, "the path"), tensor_of(pixels), quality); });
}

}  // extern "C"
}  // namespace falconet::c
