target_sources(falconet_tests PRIVATE
  exactness_test.cpp
  passes_test.cpp
  rewriter_test.cpp
)
