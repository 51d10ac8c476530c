target_sources(falconet_tests PRIVATE
  operator_test.cpp
  window_test.cpp
)

add_executable(list_operators list_operators.cpp)
falconet_configure(list_operators)
target_link_libraries(list_operators PRIVATE falconet)
