# Writes feature_table.cpp, the one file of the library that depends on which features it has.
#
# It holds only constants, so nothing runs when the library is loaded. The functions take the
# features to leave out as their last arguments, and append to their caller's `code` and `headers`.

# Appends a function that gives a span of the items which follow.
function(falconet_append_span_function name type)
  list(LENGTH ARGN count)
  list(TRANSFORM ARGN PREPEND "\n      " OUTPUT_VARIABLE items)
  list(JOIN items "," items)
  string(APPEND code "\nstd::span<${type} const> ${name}() {\n"
                     "  static constexpr std::array<${type}, ${count}> rows = {${items}};\n"
                     "  return rows;\n}\n")
  set(code "${code}" PARENT_SCOPE)
endfunction()

# Describes each feature that is left out, and defines its entry points as empty.
function(falconet_append_entry_points)
  set(defined "")
  foreach(feature IN LISTS ARGN)
    string(APPEND code "\n[[maybe_unused]] constexpr Feature ${feature}_feature{"
                       "\"${feature}\", \"${FALCONET_${feature}_SUMMARY}\"};\n")
    foreach(item IN LISTS FALCONET_${feature}_ENTRY_POINTS)
      if(item MATCHES "\\.h$")
        list(APPEND headers ${item})
      elseif(NOT item IN_LIST defined)
        list(APPEND defined ${item})
        string(APPEND code "constinit decltype(${item}) ${item}{${feature}_feature};\n")
      endif()
    endforeach()
  endforeach()
  set(code "${code}" PARENT_SCOPE)
  set(headers ${headers} PARENT_SCOPE)
endfunction()

function(falconet_append_table table)
  foreach(column HEADER TYPE ROWS)
    get_property(${column} GLOBAL PROPERTY FALCONET_${table}_${column})
  endforeach()
  list(APPEND headers ${HEADER})
  string(APPEND code "\n")
  set(addresses "")
  foreach(symbol IN LISTS ROWS)
    get_property(owners GLOBAL PROPERTY FALCONET_${symbol}_OWNERS)
    falconet_first_left_out(missing "${owners}" ${ARGN})
    if(missing)
      continue()
    endif()
    if(symbol MATCHES "^(.+)::(.+)$")
      string(APPEND code "namespace ${CMAKE_MATCH_1} { extern ${TYPE} ${CMAKE_MATCH_2}; }\n")
    else()
      string(APPEND code "extern ${TYPE} ${symbol};\n")
    endif()
    list(APPEND addresses &${symbol})
  endforeach()
  falconet_append_span_function(${table} "std::add_pointer_t<${TYPE}>" ${addresses})
  set(code "${code}" PARENT_SCOPE)
  set(headers ${headers} PARENT_SCOPE)
endfunction()

# Sets `result` to an Operator without its lowering, as C++, for each operator of a family. They are
# read from the table that ends its file, where a row starts as `{"Name"` or `domain("Name"` does.
function(falconet_read_operators result family)
  get_property(source GLOBAL PROPERTY FALCONET_${family}_SOURCE)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  string(REGEX REPLACE "^.+::" "" function ${family})
  string(REGEX MATCH " ${function}\\(\\) {.*" text "${text}")
  string(REGEX REPLACE "\\(\n +" "(" text "${text}")  # A long row may break after its parenthesis.
  string(REGEX MATCHALL " ({|[a-z_]+\\()\"[A-Za-z0-9_]+\"" rows "${text}")
  list(TRANSFORM rows STRIP)
  list(TRANSFORM rows REPLACE "^{.+" "\\0}")
  list(TRANSFORM rows REPLACE "^[a-z].+" "\\0, nullptr)")
  set(${result} ${rows} PARENT_SCOPE)
endfunction()

# Lists the operators of the families that are left out, so that an error can name their feature.
function(falconet_append_left_out_operators)
  set(rows "")
  get_property(families GLOBAL PROPERTY FALCONET_operator_families_ROWS)
  foreach(family IN LISTS families)
    get_property(owners GLOBAL PROPERTY FALCONET_${family}_OWNERS)
    falconet_first_left_out(missing "${owners}" ${ARGN})
    if(missing)
      falconet_read_operators(operators ${family})
      list(TRANSFORM operators REPLACE ".+" "LeftOutOperator{\\0, ${missing}_feature}")
      list(APPEND rows ${operators})
    endif()
  endforeach()
  falconet_append_span_function(left_out_operators LeftOutOperator ${rows})
  set(code "${code}" PARENT_SCOPE)
endfunction()

function(falconet_write_feature_table path)
  set(headers core/feature.h)
  set(code "")
  falconet_append_entry_points(${ARGN})
  get_property(tables GLOBAL PROPERTY FALCONET_TABLES)
  foreach(table IN LISTS tables)
    falconet_append_table(${table} ${ARGN})
  endforeach()
  falconet_append_left_out_operators(${ARGN})

  list(REMOVE_DUPLICATES headers)
  list(TRANSFORM headers REPLACE ".+" "#include \"\\0\"\n")
  list(JOIN headers "" includes)
  file(CONFIGURE OUTPUT ${path} @ONLY CONTENT [[
// Generated from cmake/features.cmake. Do not edit.
#include <array>
#include <type_traits>

@includes@
namespace falconet {
@code@
}  // namespace falconet
]])
endfunction()
