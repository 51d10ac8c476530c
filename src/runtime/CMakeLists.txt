target_sources(falconet PRIVATE
  binding.cpp
  compiler.cpp
  control_flow.cpp
  device.cpp
  engine.cpp
  graph_runner.cpp
  model.cpp
  resized_weights.cpp
  schedule.cpp
  session.cpp
  slot.cpp
  stack.cpp
  stage.cpp
  stage_planner.cpp
  support.cpp
  workspace.cpp
)
