// The library's exports, and the table of functions that a program gets from them.
#include <array>
#include <cstdint>
#include <utility>

#include "entries.h"
#include "environment.h"
#include "falconet/export.h"
#include "function_names.h"

namespace falconet::ort {
namespace {

constexpr std::uint32_t newest_version = FALCONET_ORT_API_VERSION;

// Versions 29 to 32 add this many functions to those that have names here.
constexpr std::size_t table_size = function_names.size() + 5;

using Table = std::array<void (*)(), table_size>;

Status* refuse_function(std::size_t index) noexcept {
  std::string name;
  try {
    name = index < function_names.size() ? std::string(function_names[index])
                                         : fmt::format("the function at index {}", index);
    if (std::ranges::count(functions_without_status, name) == 0) {
      fail(ErrorCode::unsupported, "not implemented");
    }
    current_environment().logger.write(Severity::warning, name + ": not implemented");
    return nullptr;  // A caller takes this as a null pointer or a zero, or expects nothing.
  } catch (...) {
    return current_status(name);
  }
}

template <std::size_t index>
Status* missing_function() noexcept {
  return refuse_function(index);
}

template <std::size_t... indices>
Table missing_functions(std::index_sequence<indices...> /*all*/) {
  return {reinterpret_cast<void (*)()>(missing_function<indices>)...};
}

Table make_table() {
  Table table = missing_functions(std::make_index_sequence<table_size>());
  for (const auto family : {allocator_entries, binding_entries, environment_entries,
                            metadata_entries, run_option_entries, session_entries,
                            session_option_entries, status_entries, type_entries, value_entries}) {
    for (const auto& [name, function] : family()) {
      const auto place = std::ranges::find(function_names, name) - function_names.begin();
      table[static_cast<std::size_t>(place)] = function;
    }
  }
  return table;
}

// Each version only adds functions at the end, so one table serves them all.
const Table* table_for(std::uint32_t version) noexcept {
  static const Table table = make_table();
  if (version >= 1 && version <= newest_version) return &table;
  current_environment().logger.write(
      Severity::error, fmt::format("the program asks for version {} of ONNX Runtime's interface, "
                                   "but only 1 to {} are served",
                                   version, newest_version));
  return nullptr;
}

// Programs parse this, so it is the release whose interface is served, and not Falconet's own.
const char* release_served() noexcept {
  static const std::string release = fmt::format("1.{}.0", newest_version);
  return release.c_str();
}

}  // namespace

struct ApiBase {
  const Table* (*table)(std::uint32_t version) = table_for;
  const char* (*release)() = release_served;
};

// NOLINTBEGIN(readability-identifier-naming): these are ONNX Runtime's names.
extern "C" FALCONET_API const ApiBase* OrtGetApiBase() noexcept {
  static constexpr ApiBase base;
  return &base;
}

extern "C" FALCONET_API Status* OrtSessionOptionsAppendExecutionProvider_CPU(
    void* /*options*/, int /*uses_arena*/) noexcept {
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)

}  // namespace falconet::ort
