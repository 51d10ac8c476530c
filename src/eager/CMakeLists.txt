target_sources(falconet PRIVATE
  arithmetic.cpp
  conversion.cpp
  formula.cpp
  movement.cpp
  operands.cpp
  plans.cpp
)
