# The cases, which the tests and the benchmark share.
add_library(falconet_kernel_cases OBJECT
  attention_cases.cpp
  block_cases.cpp
  conversion_cases.cpp
  gemm_cases.cpp
  half_cases.cpp
  half_tensor_cases.cpp
  integer_cases.cpp
  kernel_targets.cpp
  outlier_cases.cpp
  picture_cases.cpp
  signal_cases.cpp
  subnormal_cases.cpp
  typed_cases.cpp
  vector_cases.cpp
)
falconet_configure(falconet_kernel_cases)
target_include_directories(falconet_kernel_cases PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(falconet_kernel_cases PUBLIC falconet GTest::gtest)

target_sources(falconet_tests PRIVATE dispatch_test.cpp kernels_test.cpp)
target_link_libraries(falconet_tests PRIVATE falconet_kernel_cases)

# Compiles an instruction set that only the tests have, and lists its tables.
macro(add_emulated_kernels name)
  falconet_compile_kernels(${name} PORTABLE COST 1 LANES 16 REGISTERS 32
    SOURCES ${ARGN} INTEGERS integers/portable.h OPTIONS -Og)
  target_sources(falconet_tests PRIVATE $<TARGET_OBJECTS:falconet_kernels_${name}>)
  foreach(source ${ARGN})
    cmake_path(GET source STEM stem)
    string(APPEND declarations "namespace ${name} { extern const KernelTable ${stem}_kernels; }\n")
    string(APPEND addresses "&cpu::${name}::${stem}_kernels, ")
  endforeach()
endmacro()

# The register tiles and tails of AVX-512, and the tiles of AMX, in portable code that runs on any
# processor. Sixteen lanes in narrower registers take the optimizer minutes, and their speed does
# not matter.
set(declarations "")
set(addresses "")
if(NOT FALCONET_AARCH64 AND NOT FALCONET_ARMV7)
  add_emulated_kernels(sixteen_lanes
    attention/flash_attention.cpp attention/partial_attention.cpp conv/depthwise.cpp
    gemm/float_gemm.cpp gemm/gemv.cpp sparse/sparse_gemm.cpp winograd/lines.cpp
    winograd/winograd.cpp integers/integer_sparse.cpp ${FALCONET_INTEGER_KERNELS})
endif()
if(NOT CMAKE_CROSSCOMPILING)
  add_emulated_kernels(portable_tiles ${CMAKE_CURRENT_SOURCE_DIR}/portable_tiles.cpp)
endif()
configure_file(emulated_kernels.cpp.in emulated_kernels.cpp @ONLY)
target_sources(falconet_tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/emulated_kernels.cpp)

find_package(benchmark QUIET)
if(benchmark_FOUND AND NOT CMAKE_CROSSCOMPILING)
  add_executable(falconet_kernel_benchmark kernel_benchmark.cpp ../support/sketch.cpp)
  falconet_platform_sources(falconet_kernel_benchmark ../support/platform/system)
  falconet_configure(falconet_kernel_benchmark)
  target_link_libraries(falconet_kernel_benchmark PRIVATE
    falconet_kernel_cases benchmark::benchmark)
  set_target_properties(falconet_kernel_benchmark PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endif()
