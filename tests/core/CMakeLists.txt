target_sources(falconet_tests PRIVATE
  element_test.cpp
  geometry_test.cpp
  slab_allocator_test.cpp
  small_vector_test.cpp
  snapshot_test.cpp
  team_test.cpp
)
if(linux IN_LIST FALCONET_SYSTEMS)
  target_sources(falconet_tests PRIVATE thread_placement_test.cpp)
endif()

add_executable(scoped_affinity_test scoped_affinity_test.cpp
               ${PROJECT_SOURCE_DIR}/src/core/platform/topology.cpp)
falconet_configure(scoped_affinity_test)
target_link_libraries(scoped_affinity_test PRIVATE GTest::gtest_main)
add_test(NAME scoped_affinity_test COMMAND scoped_affinity_test)
