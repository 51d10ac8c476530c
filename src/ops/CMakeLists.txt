target_sources(falconet PRIVATE
  node.cpp
  operator.cpp
  shape.cpp
)
