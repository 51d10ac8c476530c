#include "core/feature.h"

#include "core/fail.h"

namespace falconet {

std::string describe_left_out(const Feature& feature) {
  return message(
      "this build of Falconet leaves out the feature {} ({}). Remove it from the CMake option "
      "FALCONET_WITHOUT, and build again.",
      quote(feature.name), feature.summary);
}

void fail_as_left_out(const Feature& feature) {
  throw Error(ErrorCode::unsupported, describe_left_out(feature));
}

}  // namespace falconet
