target_sources(falconet_tests PRIVATE
  half_cases.cpp
  integer_cases.cpp
  kernels_test.cpp
  product_cases.cpp
  subnormal_cases.cpp
  uneven_cases.cpp
  vector_cases.cpp
)
if(FALCONET_AARCH64)
  return()
endif()

target_sources(falconet_tests PRIVATE sixteen_lanes.cpp)
# Sixteen lanes in narrower registers take the optimiser minutes, and their speed does not matter.
set_source_files_properties(sixteen_lanes.cpp TARGET_DIRECTORY falconet_tests
                            PROPERTIES COMPILE_OPTIONS "-Og;-ffp-contract=off")
