# A user's project. It fetches Falconet if REPOSITORY is set, and finds it installed otherwise.
cmake_minimum_required(VERSION 3.22)
project(app LANGUAGES C CXX)

if(REPOSITORY)
  include(FetchContent)
  set(FALCONET_BUILD_FILES ON)
  FetchContent_Declare(falconet GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(falconet)
else()
  find_package(falconet 0.1 REQUIRED ${COMPONENTS})
endif()

add_executable(best_class best_class.c)
target_link_libraries(best_class PRIVATE falconet::falconet)

if(NOT REPOSITORY)
  add_executable(release release.c)
  target_link_libraries(release PRIVATE falconet::onnxruntime)
endif()

if(REPOSITORY OR COMPONENTS)
  add_executable(classify classify.cpp)
  target_link_libraries(classify PRIVATE falconet::files)
endif()
