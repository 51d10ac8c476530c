// A fuzz target aborts when a promise is broken.
#pragma once

#include <cstdlib>
#include <iostream>
#include <string_view>

namespace falconet::fuzz {

inline void insist(bool holds, std::string_view promise, std::string_view facts = {}) {
  if (holds) return;
  std::cerr << "Broken promise: " << promise << ": " << facts << '\n';
  std::abort();
}

}  // namespace falconet::fuzz
