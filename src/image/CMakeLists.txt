target_sources(falconet PRIVATE
  channels.cpp
  image.cpp
  to_picture.cpp
  to_tensor.cpp
  transform.cpp
)
