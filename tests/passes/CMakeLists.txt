target_sources(falconet_tests PRIVATE
  attention_test.cpp
  exactness_test.cpp
  layout_test.cpp
  optimized.cpp
  passes_test.cpp
  rewriter_test.cpp
)
