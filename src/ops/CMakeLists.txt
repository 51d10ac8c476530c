target_sources(falconet PRIVATE
  arguments.cpp
  heads.cpp
  quantized_cache.cpp
  node.cpp
  operator.cpp
  window.cpp
)

# A family of operators is a file, NAME.cpp, that ends with their table, NAME_operators().
set(families
  activation
  arithmetic
  attention
  bit_packing
  block_quantization
  convolution
  einsum
  experts
  fused_attention
  generator
  gguf
  group_query_attention
  indexing
  linear_attention
  loss
  matrix
  movement
  normalization
  pooling
  quantization
  quantized_layers
  random
  recurrent
  reduction
  resize
  sampling
  selection
  sequence
  shape
  signal
)
falconet_add_table(operator_families HEADER ops/families.h TYPE OperatorFamily)
foreach(family IN LISTS families)
  target_sources(falconet PRIVATE ${family}.cpp)
  falconet_add_table_row(operator_families ${family}_operators SOURCE ${family}.cpp)
endforeach()
add_subdirectory(tflite)
