// A fast checksum, which guards against accidents and not against forgery.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace falconet {

/// XXH3, in 64 bits.
std::uint64_t checksum_of(std::span<const std::byte> bytes);

/// The same, and twice as fast. Only on x86-64, and only where the processor has AVX2.
std::uint64_t checksum_with_avx2(const std::byte* bytes, std::size_t count);

}  // namespace falconet
