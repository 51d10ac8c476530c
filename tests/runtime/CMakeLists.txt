target_sources(falconet_tests PRIVATE
  session_test.cpp
  stages_test.cpp
  threads_test.cpp
)
