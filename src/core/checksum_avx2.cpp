// The checksum, compiled for AVX2.
#include "core/checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace falconet {

std::uint64_t checksum_with_avx2(const std::byte* bytes, std::size_t count) {
  return XXH3_64bits(bytes, count);
}

}  // namespace falconet
