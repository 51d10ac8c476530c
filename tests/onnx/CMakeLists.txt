target_sources(falconet_tests PRIVATE
  reader_test.cpp
)
