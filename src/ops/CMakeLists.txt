target_sources(falconet PRIVATE
  arguments.cpp
  heads.cpp
  quantized_cache.cpp
  node.cpp
  operator.cpp
  window.cpp
)

# A family of operators is a file, NAME.cpp, that ends with their table, NAME_operators().
falconet_add_table(operator_families HEADER ops/families.h TYPE OperatorFamily)
falconet_add_listed_sources(falconet operator_families %_operators
  activation.cpp
  arithmetic.cpp
  attention.cpp
  bit_packing.cpp
  block_quantization.cpp
  convolution.cpp
  einsum.cpp
  experts.cpp
  fused_attention.cpp
  generator.cpp
  gguf.cpp
  group_query_attention.cpp:attention
  indexing.cpp
  linear_attention.cpp
  loss.cpp
  matrix.cpp
  movement.cpp
  normalization.cpp
  pooling.cpp
  quantization.cpp
  quantized_layers.cpp
  random.cpp
  recurrent.cpp:recurrent
  reduction.cpp
  resize.cpp
  sampling.cpp
  selection.cpp
  sequence.cpp
  shape.cpp
  signal.cpp
)
if(NOT tflite IN_LIST FALCONET_LEFT_OUT)
  add_subdirectory(tflite)
endif()
