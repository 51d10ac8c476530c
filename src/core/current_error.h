// Turns any exception into an Error, where C++ meets another language or the user.
#pragma once

#include <filesystem>
#include <new>

#include "falconet/error.h"

namespace falconet {

/// The exception that is being handled. One that is no std::exception is thrown on.
inline Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::filesystem::filesystem_error& error) {
    return {ErrorCode::io, error.what()};
  } catch (const std::bad_alloc&) {
    return {ErrorCode::out_of_memory, "out of memory"};
  } catch (const std::exception& error) {
    return {ErrorCode::internal, error.what()};
  }
}

}  // namespace falconet
