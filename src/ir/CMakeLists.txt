target_sources(falconet PRIVATE
  attention.cpp
  builder.cpp
  builder_compute.cpp
  constant.cpp
  constant_pool.cpp
  decomposition.cpp
  expression.cpp
  primitive.cpp
  program.cpp
  view.cpp
  weight_reader.cpp
)
