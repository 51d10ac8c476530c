// The entry point of each fuzz target.
#pragma once

#include <cstdint>
#include <string_view>

#include "falconet/error.h"
#include "fuzz/insist.h"

namespace falconet::fuzz {

/// Each target defines this.
void try_input(std::string_view bytes);

}  // namespace falconet::fuzz

// NOLINTNEXTLINE(readability-identifier-naming,misc-definitions-in-headers): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace fuzz = falconet::fuzz;
  try {
    fuzz::try_input({reinterpret_cast<const char*>(data), size});
  } catch (const falconet::Error& error) {
    fuzz::insist(error.code() != falconet::ErrorCode::internal, "no file causes an internal error",
                 error.what());
  }
  return 0;
}
