target_sources(falconet_tests PRIVATE
  to_tensor_test.cpp
)
