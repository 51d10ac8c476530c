target_sources(falconet PRIVATE
  channels.cpp
  conversions.cpp
  detection.cpp
  image.cpp
  to_picture.cpp
  to_tensor.cpp
  transform.cpp
)
