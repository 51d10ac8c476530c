// Puts the model's name in front of every error that leaves the library.
#pragma once

#include <new>
#include <stdexcept>
#include <string>

#include "core/fail.h"

namespace falconet {

/// Calls `work`. Errors get the model's name in front, and a failed allocation becomes an Error.
template <typename Work>
auto name_model_in_errors(const std::string& model, const Work& work) {
  const auto named = [&](ErrorCode code, const char* text, const std::string& node) {
    return Error(code, model.empty() ? text : message("{}: {}", printable(model), text), node);
  };
  try {
    return work();
  } catch (const Error& error) {
    throw named(error.code(), error.what(), error.node());
  } catch (const std::bad_alloc&) {
    throw named(ErrorCode::out_of_memory, "out of memory", {});
  } catch (const std::length_error&) {
    throw named(ErrorCode::out_of_memory, "out of memory", {});
  }
}

}  // namespace falconet
