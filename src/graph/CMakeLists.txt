target_sources(falconet_cold PRIVATE
  element_type.cpp
  expansion.cpp
  external_data.cpp
  graph.cpp
  graph_editing.cpp
  model_source.cpp
  node_error.cpp
  stored_tensors.cpp
  topological_order.cpp
  variables.cpp
)
