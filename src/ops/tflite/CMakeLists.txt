target_sources(falconet_cold PRIVATE
  conventions.cpp
  orientation.cpp
)

# As in the folder above, but each table is in the namespace tflite.
falconet_add_listed_sources(falconet_cold operator_families tflite::%_operators
  detection.cpp
  elementwise.cpp
  indexing.cpp
  layers.cpp
  movement.cpp
  pooling.cpp
  recurrent.cpp
  reduction.cpp
  shape.cpp
)
