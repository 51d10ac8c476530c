cmake_minimum_required(VERSION 3.22)
project(falconet VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "On-device inference for ONNX models")

option(FALCONET_BUILD_TOOLS "Build the falconet command and its libraries" ${PROJECT_IS_TOP_LEVEL})
option(FALCONET_BUILD_FILES "Offer falconet::files in any case, even in the shared library" OFF)
option(FALCONET_INSTALL "Install the libraries and their package files" ${PROJECT_IS_TOP_LEVEL})
option(FALCONET_OPENCL "Include the OpenCL back end" ON)
option(FALCONET_VULKAN "Include the Vulkan back end, and with it glslang" ON)
option(FALCONET_PICTURE_FILES "Let the command and falconet::files use the picture codecs" ON)
option(FALCONET_BUILD_PYTHON "Build the Python module" OFF)
option(FALCONET_BUILD_JAVA "Build the jar and its native library" OFF)
option(FALCONET_BUILD_EXAMPLES "Build the examples" OFF)
option(FALCONET_BUILD_TESTS "Build the tests" OFF)
option(FALCONET_BUILD_FUZZERS "Link the tests' fuzz targets with libFuzzer" OFF)
option(FALCONET_UNITY_BUILD "Compile a folder at a time, which is faster from scratch" ON)
option(FALCONET_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

include(cmake/options.cmake)
include(cmake/platform.cmake)
include(cmake/dependencies.cmake)

# The runtime. Each folder adds its own sources. It is static in every build, since the tools and
# the tests reach its private parts; cmake/package.cmake makes the shared library from it.
add_library(falconet STATIC)
falconet_configure(falconet)
target_include_directories(falconet PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(falconet PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_subdirectory(src/core)
add_subdirectory(src/graph)
add_subdirectory(src/onnx)
add_subdirectory(src/ir)
add_subdirectory(src/ops)
add_subdirectory(src/backends)
add_subdirectory(src/passes)
add_subdirectory(src/runtime)
add_subdirectory(src/eager)
add_subdirectory(src/image)
if(ANDROID)
  add_subdirectory(src/android)
endif()
add_subdirectory(src/c)

if(FALCONET_BUILD_FILES OR FALCONET_BUILD_TOOLS OR FALCONET_BUILD_PYTHON OR FALCONET_BUILD_EXAMPLES)
  add_subdirectory(src/files)
endif()

include(cmake/package.cmake)

if(FALCONET_BUILD_TOOLS)
  add_subdirectory(src/tools)
  add_subdirectory(cli)
endif()

if(FALCONET_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(FALCONET_BUILD_JAVA)
  add_subdirectory(java)
endif()

if(FALCONET_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()

if(FALCONET_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(FALCONET_UNITY_BUILD)
  falconet_unite_folders()
endif()
