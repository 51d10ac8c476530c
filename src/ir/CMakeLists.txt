target_sources(falconet PRIVATE
  attention.cpp
  builder.cpp
  builder_compute.cpp
  constant.cpp
  constant_pool.cpp
  decomposition.cpp
  expression.cpp
  idioms.cpp
  primitive.cpp
  program.cpp
  sampling.cpp
  view.cpp
  weight_reader.cpp
)
