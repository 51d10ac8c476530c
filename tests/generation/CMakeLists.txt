target_sources(falconet_tests PRIVATE
  generator_test.cpp
  sampler_test.cpp
)
