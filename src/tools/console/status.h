// The command's exit status, and which errors lead to which.
#pragma once

#include <cstdint>

#include "falconet/error.h"

namespace falconet::tools {

/// Where several things happened, the largest is reported.
enum class Status : std::uint8_t {
  success = 0,
  check_failed = 1,  ///< A regression or a mismatch.
  bad_input = 2,
  run_failed = 3,
};

constexpr Status status_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument:
    case ErrorCode::invalid_model:
    case ErrorCode::unsupported:
    case ErrorCode::past_limit:
    case ErrorCode::io: return Status::bad_input;
    default: return Status::run_failed;
  }
}

}  // namespace falconet::tools
