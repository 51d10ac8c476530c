target_sources(falconet_cold PRIVATE
  control_flow.cpp
  graph_reader.cpp
  graph_writer.cpp
  operator_reader.cpp
  quantization.cpp
  reader.cpp
  schema.cpp
  sparse.cpp
  table.cpp
  tensor_reader.cpp
)
