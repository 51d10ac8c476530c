target_sources(falconet PRIVATE element_type.cpp graph.cpp order.cpp)
