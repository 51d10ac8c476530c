target_sources(falconet_tests PRIVATE
  allocations.cpp
  onnx_writer.cpp
  sketch.cpp
)
