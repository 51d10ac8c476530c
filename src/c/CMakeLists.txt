target_sources(falconet_cold PRIVATE
  boundary.cpp
  detections.cpp
  generators.cpp
  models.cpp
  pictures.cpp
  sessions.cpp
  tensors.cpp
)
if(ANDROID)
  target_sources(falconet_cold PRIVATE android.cpp)
endif()
