target_sources(falconet PRIVATE
  fail.cpp
)
