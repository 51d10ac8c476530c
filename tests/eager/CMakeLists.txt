target_sources(falconet_tests PRIVATE
  operations_test.cpp
)
