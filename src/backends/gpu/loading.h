// What the APIs share in loading a driver: finding its functions, and reporting its failures.
#pragma once

#include <optional>
#include <string_view>

#include "core/fail.h"
#include "core/function_ref.h"

namespace falconet::gpu {

/// Fills in each of an API's functions by its name. Gives nothing if one is missing.
template <typename Api>
std::optional<Api> with_functions(Api api, FunctionRef<void*(const char*)> address_of) {
  bool found_all = true;
  api.for_each_function([&]<typename Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(address_of(name));
    found_all &= function != nullptr;
  });
  return found_all ? std::optional(api) : std::nullopt;
}

/// `doing` completes "failed to".
[[noreturn]] inline void fail_in_driver(std::string_view api, std::string_view doing, int status,
                                        bool lacks_memory) {
  fail(lacks_memory ? ErrorCode::out_of_memory : ErrorCode::device, "{} failed to {} ({}error {})",
       api, doing, lacks_memory ? "out of memory, " : "", status);
}

}  // namespace falconet::gpu
