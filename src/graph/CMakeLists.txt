target_sources(falconet PRIVATE blame.cpp element_type.cpp graph.cpp order.cpp)
