# One test program, falconet_tests. Each folder adds its own sources.

set(FALCONET_GOOGLETEST_SOURCE "" CACHE PATH "GoogleTest's source, where no build suits the target")
if(FALCONET_GOOGLETEST_SOURCE)
  add_subdirectory(${FALCONET_GOOGLETEST_SOURCE} googletest EXCLUDE_FROM_ALL)
else()
  find_package(GTest REQUIRED)
endif()

add_executable(falconet_tests)
falconet_configure(falconet_tests)
target_include_directories(falconet_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(falconet_tests PRIVATE falconet GTest::gmock GTest::gtest_main)
add_test(NAME falconet_tests COMMAND falconet_tests)

add_subdirectory(support)
add_subdirectory(core)
add_subdirectory(onnx)
add_subdirectory(backends)
add_subdirectory(passes)
add_subdirectory(runtime)
add_subdirectory(image)
add_subdirectory(ops)
