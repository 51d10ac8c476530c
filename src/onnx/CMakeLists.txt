target_sources(falconet_cold PRIVATE
  foreign_file.cpp
  graph_reader.cpp
  messages.cpp
  outline.cpp
  reader.cpp
  tensor_reader.cpp
  wire.cpp
)
