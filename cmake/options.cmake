# Compiler settings shared by every target of the project.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# Gives a target the project's language level and warnings, and the sight of its private headers.
function(falconet_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${target} PRIVATE
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(${target} SYSTEM PRIVATE ${FALCONET_HEADER_LIBRARIES})
  target_compile_definitions(${target} PRIVATE FMT_HEADER_ONLY)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -ffunction-sections -fdata-sections
    # Outside the kernels, -O3 costs build time and size and gains nothing.
    $<$<CONFIG:Release>:-O2>
    # GCC 12 raises these inside the standard library on correct code.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-psabi>
    $<$<BOOL:${FALCONET_WARNINGS_AS_ERRORS}>:-Werror>)
endfunction()
