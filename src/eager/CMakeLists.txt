target_sources(falconet PRIVATE
  arithmetic.cpp
  conversion.cpp
  formula.cpp
  mapping.cpp
  movement.cpp
  operands.cpp
  plan.cpp
  plans.cpp
)
