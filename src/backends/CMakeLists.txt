target_sources(falconet PRIVATE
  step_info.cpp
  host/host_backend.cpp
  host/routine.cpp
)
add_subdirectory(reference)
