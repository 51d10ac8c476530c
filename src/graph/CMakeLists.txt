target_sources(falconet PRIVATE
  element_type.cpp
  external_data.cpp
  graph.cpp
  model_source.cpp
  node_error.cpp
  topological_order.cpp
)
