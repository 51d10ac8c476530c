// Turns ordinary C++ functions into entries of ONNX Runtime's table of C functions.
//
// A function here takes a reference for each pointer that must not be null, takes Text for each
// such string, and throws. `entry` gives it the C signature, in which it returns a status.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "falconet/error.h"

namespace falconet::ort {

/// Those of ONNX Runtime's error codes that Falconet gives.
enum class StatusCode : int {  // NOLINT(performance-enum-size): the C interface fixes the size.
  ok = 0,
  fail = 1,
  invalid_argument = 2,
  no_such_file = 3,
  runtime_exception = 6,
  invalid_protobuf = 7,
  not_implemented = 9,
  invalid_graph = 10,
  provider_fail = 11,
};

/// A failure. Success is a null pointer.
struct Status {
  StatusCode code;
  std::string message;
};

/// The exception that is being handled, as a status that names Falconet and the function.
Status* current_status(std::string_view function) noexcept;

template <typename... Facts>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Facts...> format, Facts&&... facts) {
  throw Error(code, fmt::format(format, std::forward<Facts>(facts)...));
}

/// A string argument, which is not null.
using Text = std::string_view;

/// An array argument, which may be null only if it is empty.
template <typename T>
std::span<T> array_of(T* items, std::size_t count, std::string_view role) {
  if (items == nullptr && count > 0) fail(ErrorCode::invalid_argument, "{} are null", role);
  return {items, count};
}

/// The same for an array of pointers, none of which may be null either.
template <typename T>
std::span<T> pointers_of(T* items, std::size_t count, std::string_view role) {
  const std::span<T> pointers = array_of(items, count, role);
  if (std::ranges::count(pointers, nullptr) > 0) {
    fail(ErrorCode::invalid_argument, "one of {} is null", role);
  }
  return pointers;
}

/// A function that Falconet serves, under its name in ONNX Runtime's table.
struct Entry {
  std::string_view name;
  void (*function)();
};

namespace detail {

template <std::size_t size>
struct Name {
  // NOLINTNEXTLINE(*-avoid-c-arrays): a template argument takes a literal in no other way.
  constexpr Name(const char (&text)[size]) { std::copy_n(text, size, letters); }
  constexpr std::string_view view() const { return {letters, size - 1}; }

  char letters[size]{};  // NOLINT(*-avoid-c-arrays)
};

void require_argument(const void* pointer, std::size_t position);

// How C passes a parameter of each type.
template <typename T>
struct Passed {
  using Type = T;
  static T get(T value, std::size_t /*position*/) { return value; }
};

template <typename T>
struct Passed<T&> {
  using Type = T*;
  static T& get(T* pointer, std::size_t position) {
    require_argument(pointer, position);
    return *pointer;
  }
};

template <>
struct Passed<Text> {
  using Type = const char*;
  static Text get(const char* text, std::size_t position) {
    require_argument(text, position);
    return text;
  }
};

template <Name name, auto function, typename... Parameters, std::size_t... positions>
auto returning_status(std::index_sequence<positions...> /*all*/) {
  return +[](typename Passed<Parameters>::Type... arguments) noexcept -> Status* {
    try {
      function(Passed<Parameters>::get(arguments, positions)...);
      return nullptr;
    } catch (...) {
      return current_status(name.view());
    }
  };
}

template <Name name, auto function, typename... Parameters>
auto adapt(void (* /*signature*/)(Parameters...)) {
  return returning_status<name, function, Parameters...>(std::index_sequence_for<Parameters...>());
}

}  // namespace detail

/// An entry for a function that has the C signature already, since it returns no status.
template <typename Function>
Entry plain_entry(std::string_view name, Function* function) {
  return {name, reinterpret_cast<void (*)()>(function)};
}

/// An entry that checks its arguments, calls `function`, and returns a status.
template <detail::Name name, auto function>
Entry entry() {
  return plain_entry(name.view(), detail::adapt<name, function>(function));
}

/// An entry that succeeds and does nothing, for a setting of some part that Falconet does not have.
/// In C a caller may pass arguments that the function never reads.
inline Entry ignored_entry(std::string_view name) {
  return plain_entry(name, +[]() noexcept -> Status* { return nullptr; });
}

template <typename T>
void create(T*& created) {
  created = new T();
}

template <typename T>
void release(T* object) noexcept {
  delete object;
}

}  // namespace falconet::ort
