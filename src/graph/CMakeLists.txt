target_sources(falconet PRIVATE element_type.cpp graph.cpp node_error.cpp topological_order.cpp)
