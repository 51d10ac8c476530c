// Carries tensors, options and errors between JavaScript and C++.
#pragma once

#include <emscripten/bind.h>
#include <emscripten/val.h>

#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "falconet/session.h"

namespace falconet::web {

using emscripten::val;

/// Leaves `field` as it is unless `options` has this property. An enumerator comes as its number.
template <typename T>
void read_option(const val& options, const char* name, T& field) {
  const val value = options[name];
  if (value.isUndefined()) return;
  if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, std::string>) {
    field = value.as<T>();
  } else if constexpr (std::is_floating_point_v<T>) {
    field = static_cast<T>(value.as<double>());
  } else {
    field = static_cast<T>(static_cast<std::int64_t>(value.as<double>()));
  }
}

/// An array of what `convert` makes of each item.
template <std::ranges::range Items, typename Convert>
val array_of(const Items& items, Convert convert) {
  val array = val::array();
  for (const auto& item : items) array.call<void>("push", val(convert(item)));
  return array;
}

/// The keys and values of a Map.
std::vector<std::pair<std::string, val>> entries_of(const val& map);

/// JavaScript's numbers hold every size and count exactly, and are easier to use than its bigints.
inline val number(auto value) {
  return val(static_cast<double>(value));
}

Shape shape_from(const val& sizes);
val shape_to_js(const Shape& shape);

/// Copies a Uint8Array into the module's memory.
Bytes bytes_from(const val& array);

/// Both copy the elements. A null tensor is null.
Tensor tensor_from(const val& tensor);
val tensor_to_js(const Tensor& tensor);

/// The exception that is being handled, as a FalconetError.
val current_error_to_js();

/// Makes a function return its errors, which the package then throws. An exception that left the
/// module would leave its stack unwound only in part.
template <auto Function>
struct Guarded;

template <typename... Arguments, val (*Function)(Arguments...)>
struct Guarded<Function> {
  static val call(Arguments... arguments) {
    try {
      return Function(std::forward<Arguments>(arguments)...);
    } catch (...) {
      return current_error_to_js();
    }
  }
};

template <auto Function>
inline constexpr auto guarded = &Guarded<Function>::call;

}  // namespace falconet::web
