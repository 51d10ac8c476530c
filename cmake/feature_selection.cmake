# Turns the rows of features.cmake, and the option FALCONET_WITHOUT, into a library.
#
# A feature owns sources, which a build without it does not compile. Other code never names what
# they define. It reaches them through tables and entry points, and both are in one generated file,
# feature_table.cpp. All other objects are therefore the same whatever is left out.

# Adds a row to the table of features.
#
#   SUMMARY       What it does, for error messages.
#   SOURCES       The files that it owns, and folders with a final slash, from the project's root.
#                 A source with several owners is left out with any of them.
#   TARGETS       The object libraries that it owns, such as the kernels of one instruction set.
#   ENTRY_POINTS  The EntryPoints (core/feature.h) that its sources define, each after its header.
#   NEEDS         The features that it cannot do without.
#   NEEDED_BY     The options of the build that cannot do without it.
function(falconet_feature name)
  set(lists SOURCES TARGETS ENTRY_POINTS NEEDS NEEDED_BY)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" SUMMARY "${lists}")
  foreach(path IN LISTS ARG_SOURCES)
    if(NOT EXISTS ${PROJECT_SOURCE_DIR}/${path})
      message(FATAL_ERROR "The feature ${name} owns ${path}, which does not exist.")
    endif()
  endforeach()
  set(FALCONET_FEATURES ${FALCONET_FEATURES} ${name} PARENT_SCOPE)
  foreach(column SUMMARY ${lists})
    set(FALCONET_${name}_${column} "${ARG_${column}}" PARENT_SCOPE)
  endforeach()
endfunction()

# Stops with advice unless the project can be built without the features given.
function(falconet_check_features)
  foreach(feature IN LISTS ARGN)
    if(NOT feature IN_LIST FALCONET_FEATURES)
      list(JOIN FALCONET_FEATURES ", " known)
      message(FATAL_ERROR "FALCONET_WITHOUT names \"${feature}\", but the features are: ${known}.")
    endif()
    foreach(user IN LISTS FALCONET_FEATURES)
      if(feature IN_LIST FALCONET_${user}_NEEDS AND NOT user IN_LIST ARGN)
        message(FATAL_ERROR "The feature ${user} needs ${feature}. "
                            "Add ${user} to FALCONET_WITHOUT, or remove ${feature} from it.")
      endif()
    endforeach()
    foreach(option IN LISTS FALCONET_${feature}_NEEDED_BY ITEMS FALCONET_BUILD_TESTS)
      if(${option})
        message(FATAL_ERROR "${option} needs the feature ${feature}. "
                            "Turn that option off, or remove ${feature} from FALCONET_WITHOUT.")
      endif()
    endforeach()
  endforeach()
endfunction()

# Sets `result` to the features that own a source, given by its absolute path, or the target that
# may follow it.
function(falconet_owners result source)
  set(owners "")
  foreach(feature IN LISTS FALCONET_FEATURES)
    foreach(path IN LISTS FALCONET_${feature}_SOURCES)
      set(owned ${PROJECT_SOURCE_DIR}/${path})
      cmake_path(IS_PREFIX owned ${source} NORMALIZE is_owned)
      if(is_owned)
        list(APPEND owners ${feature})
      endif()
    endforeach()
    if(ARGN AND ARGN IN_LIST FALCONET_${feature}_TARGETS)
      list(APPEND owners ${feature})
    endif()
  endforeach()
  set(${result} "${owners}" PARENT_SCOPE)
endfunction()

# Sets `result` to the first of `owners` that is among the features which follow, or to nothing.
function(falconet_first_left_out result owners)
  foreach(feature IN LISTS owners)
    if(feature IN_LIST ARGN)
      set(${result} ${feature} PARENT_SCOPE)
      return()
    endif()
  endforeach()
  set(${result} "" PARENT_SCOPE)
endfunction()

# Has the build define a function that HEADER declares, `std::span<TYPE* const> table()`. It gives
# the rows whose sources are built, in the order in which they were added. Names count from the
# namespace falconet.
function(falconet_add_table table)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "HEADER;TYPE" "")
  set_property(GLOBAL APPEND PROPERTY FALCONET_TABLES ${table})
  set_property(GLOBAL PROPERTY FALCONET_${table}_HEADER ${ARG_HEADER})
  set_property(GLOBAL PROPERTY FALCONET_${table}_TYPE "${ARG_TYPE}")
endfunction()

# Adds a row: the address of `symbol`, which SOURCE defines. TARGET is the library that compiles it,
# if that is not falconet itself.
function(falconet_add_table_row table symbol)
  cmake_parse_arguments(PARSE_ARGV 2 ARG "" "SOURCE;TARGET" "")
  cmake_path(ABSOLUTE_PATH ARG_SOURCE)
  falconet_owners(owners ${ARG_SOURCE} ${ARG_TARGET})
  set_property(GLOBAL APPEND PROPERTY FALCONET_${table}_ROWS ${symbol})
  set_property(GLOBAL PROPERTY FALCONET_${symbol}_SOURCE ${ARG_SOURCE})
  set_property(GLOBAL PROPERTY FALCONET_${symbol}_OWNERS "${owners}")
endfunction()

# Takes the sources of the features given out of all targets so far, and gives the library its
# generated file.
function(falconet_leave_out)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
  get_property(targets GLOBAL PROPERTY FALCONET_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(sources ${target} SOURCES)
    get_target_property(base ${target} SOURCE_DIR)
    set(kept "")
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${base} OUTPUT_VARIABLE path)
      falconet_owners(owners ${path} ${target})
      falconet_first_left_out(missing "${owners}" ${ARGN})
      if(NOT missing)
        list(APPEND kept ${source})
      endif()
    endforeach()
    if(NOT kept)
      set(kept ${PROJECT_BINARY_DIR}/empty.cpp)  # A target must have a source.
    endif()
    set_property(TARGET ${target} PROPERTY SOURCES ${kept})
  endforeach()

  set(table ${PROJECT_BINARY_DIR}/feature_table.cpp)
  falconet_write_feature_table(${table} ${ARGN})
  target_sources(falconet PRIVATE ${table})
  set_source_files_properties(${table} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

include(${CMAKE_CURRENT_LIST_DIR}/feature_table.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/features.cmake)

# Commas are easier than semicolons in a shell, and in the settings of pip and Gradle.
string(REPLACE "," ";" FALCONET_LEFT_OUT "${FALCONET_WITHOUT}")
list(FILTER FALCONET_LEFT_OUT INCLUDE REGEX .)
list(REMOVE_DUPLICATES FALCONET_LEFT_OUT)
falconet_check_features(${FALCONET_LEFT_OUT})
