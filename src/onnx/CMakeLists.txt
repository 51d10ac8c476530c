target_sources(falconet PRIVATE
  expansion.cpp
  external_data.cpp
  foreign_file.cpp
  graph_reader.cpp
  messages.cpp
  outline.cpp
  reader.cpp
  source.cpp
  tensor_reader.cpp
  wire.cpp
)
