target_sources(falconet PRIVATE
  attention.cpp
  backend.cpp
  compute.cpp
  detection.cpp
  gemm.cpp
  indexing.cpp
  integers.cpp
  map.cpp
  movement.cpp
  numerics.cpp
  picture.cpp
  points.cpp
  recurrent.cpp
  reductions.cpp
  sampling.cpp
  scalar_math.cpp
)
