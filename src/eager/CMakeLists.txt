target_sources(falconet PRIVATE
  arithmetic.cpp
  conversion.cpp
  dispatch.cpp
  entry_point.cpp
  expression_builder.cpp
  mapping.cpp
  movement.cpp
  operands.cpp
  operations.cpp
  plan.cpp
)
