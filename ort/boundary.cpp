// Statuses, and exceptions as statuses.
#include "boundary.h"

#include <exception>
#include <new>

#include "entries.h"

namespace falconet::ort {
namespace {

// For when not even a status can be allocated.
Status* out_of_memory_status() {
  static Status status{StatusCode::fail, "Falconet: out of memory"};
  return &status;
}

StatusCode code_of(const Error& error) {
  switch (error.code()) {
    case ErrorCode::invalid_argument: return StatusCode::invalid_argument;
    case ErrorCode::invalid_model:
      return error.node().empty() ? StatusCode::invalid_protobuf : StatusCode::invalid_graph;
    case ErrorCode::unsupported: return StatusCode::not_implemented;
    case ErrorCode::io: return StatusCode::no_such_file;
    case ErrorCode::device: return StatusCode::provider_fail;
    default: return StatusCode::fail;
  }
}

Status* create_status(StatusCode code, const char* message) noexcept try {
  return new Status{code, message != nullptr ? message : ""};
} catch (const std::bad_alloc&) {
  return out_of_memory_status();
}

StatusCode status_code(const Status* status) noexcept {
  return status != nullptr ? status->code : StatusCode::ok;
}

const char* status_message(const Status* status) noexcept {
  return status != nullptr ? status->message.c_str() : "";
}

void release_status(Status* status) noexcept {
  if (status != out_of_memory_status()) delete status;
}

}  // namespace

Status* current_status(std::string_view function) noexcept try {
  const auto status = [&](StatusCode code, std::string_view cause) {
    return new Status{code, fmt::format("Falconet: {}: {}", function, cause)};
  };
  try {
    throw;
  } catch (const Error& error) {
    return status(code_of(error), error.what());
  } catch (const std::bad_alloc&) {
    return status(StatusCode::fail, "out of memory");
  } catch (const std::exception& error) {
    return status(StatusCode::runtime_exception, error.what());
  } catch (...) {
    return status(StatusCode::runtime_exception, "a callback threw an exception");
  }
} catch (...) {
  return out_of_memory_status();
}

void detail::require_argument(const void* pointer, std::size_t position) {
  if (pointer == nullptr) fail(ErrorCode::invalid_argument, "argument {} is null", position + 1);
}

Entries status_entries() {
  out_of_memory_status();  // Made now, while there is memory for its message.
  return {
      plain_entry("CreateStatus", create_status),
      plain_entry("GetErrorCode", status_code),
      plain_entry("GetErrorMessage", status_message),
      plain_entry("ReleaseStatus", release_status),
  };
}

}  // namespace falconet::ort
