target_sources(falconet PRIVATE
  backend.cpp
  compute.cpp
  map.cpp
  movement.cpp
  products.cpp
  reductions.cpp
  sampling.cpp
  scalar_math.cpp
)
