target_sources(falconet PRIVATE graph.cpp)
