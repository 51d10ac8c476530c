target_sources(falconet PRIVATE backend.cpp)
