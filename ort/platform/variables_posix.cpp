#include <cstdlib>

#include "platform/variables.h"

namespace falconet::ort {

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here sets one.
  return value != nullptr ? value : "";
}

}  // namespace falconet::ort
