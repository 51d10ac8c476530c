# One test program, falconet_tests. Each folder adds its own sources.

find_package(GTest REQUIRED)

add_executable(falconet_tests)
falconet_configure(falconet_tests)
target_include_directories(falconet_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(falconet_tests PRIVATE falconet GTest::gmock GTest::gtest_main)
add_test(NAME falconet_tests COMMAND falconet_tests)

add_subdirectory(core)
