target_sources(falconet PRIVATE
  backend.cpp
  compute.cpp
  detection.cpp
  indexing.cpp
  map.cpp
  movement.cpp
  numerics.cpp
  products.cpp
  recurrent.cpp
  reductions.cpp
  sampling.cpp
  scalar_math.cpp
)

# The CPU back end runs recurrent layers here, so their loops must be vectorised.
set_source_files_properties(recurrent.cpp TARGET_DIRECTORY falconet PROPERTIES
  COMPILE_OPTIONS -ftree-vectorize)
