target_sources(falconet PRIVATE
  backend.cpp
  elementwise.cpp
  interpreter.cpp
  partition.cpp
  recurrent.cpp
  reductions.cpp
  sampling.cpp
  strided_copy.cpp
  products/batched.cpp
  products/convolution.cpp
  products/depthwise.cpp
  products/direct.cpp
  products/filter.cpp
  products/results.cpp
  products/winograd.cpp
)
add_subdirectory(kernels)
