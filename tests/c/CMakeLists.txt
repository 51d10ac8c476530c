target_sources(falconet_tests PRIVATE
  interface_test.cpp
)
