target_sources(falconet PRIVATE
  image.cpp
  placement.cpp
  to_tensor.cpp
)
