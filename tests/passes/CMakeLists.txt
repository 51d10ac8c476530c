target_sources(falconet_tests PRIVATE
  passes_test.cpp
)
