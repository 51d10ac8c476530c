target_sources(falconet PRIVATE
  compute.cpp
  map.cpp
  movement.cpp
  products.cpp
  reductions.cpp
  sampling.cpp
  scalar_math.cpp
)
