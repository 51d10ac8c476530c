# The commands as a library, apart from the runtime.

falconet_header_library(json nlohmann/json.hpp https://github.com/nlohmann/json.git v3.11.2 include)

add_library(falconet_tools STATIC
  bench.cpp
  bench_operations.cpp
  compare.cpp
  console.cpp
  convert.cpp
  detect.cpp
  devices.cpp
  edit/branches.cpp
  edit/equivalence.cpp
  edit/fold_constants.cpp
  edit/fold_into_convolutions.cpp
  edit/guards.cpp
  edit/halve.cpp
  edit/model_files.cpp
  edit/simplify.cpp
  edit/tidy.cpp
  edit/trial.cpp
  edit/upgrade.cpp
  edit/wiring.cpp
  find_files.cpp
  input_flags.cpp
  inputs.cpp
  inspect.cpp
  machine.cpp
  measure/attribution.cpp
  measure/comparison.cpp
  measure/duel.cpp
  measure/layer_profile.cpp
  measure/layer_recorder.cpp
  measure/operation_cases.cpp
  measure/profile_files.cpp
  measure/record.cpp
  measure/roofline.cpp
  measure/statistics.cpp
  measure/supervisor.cpp
  measure/worker.cpp
  measure/worker_process.cpp
  model_graph.cpp
  output_files.cpp
  process.cpp
  profile.cpp
  quantize.cpp
  quantize/bias_correction.cpp
  quantize/calibration.cpp
  quantize/histogram.cpp
  quantize/judge.cpp
  quantize/network.cpp
  quantize/qdq_writer.cpp
  quantize/report.cpp
  quantize/samples.cpp
  quantize/sensitivity.cpp
  quantize/weights.cpp
  remote/commands.cpp
  remote/connection.cpp
  remote/errand.cpp
  remote/executable.cpp
  remote/frames.cpp
  remote/luggage.cpp
  remote/server.cpp
  run.cpp
  runner.cpp
  session_report.cpp
  setup.cpp
  status.cpp
  text.cpp
  values.cpp
  verify.cpp
  verify/roundings.cpp
  verify/spread.cpp
  verify/test_data.cpp
)
# Only the tools edit and write ONNX files.
target_sources(falconet_tools PRIVATE
  ../onnx/document/document.cpp
  ../onnx/document/document_reader.cpp
  ../onnx/document/document_writer.cpp
)
falconet_configure(falconet_tools)
target_link_libraries(falconet_tools
  PUBLIC falconet
  PRIVATE falconet_files Threads::Threads)

# The roofline's probe must use fused multiply-adds, as the kernels do.
set_source_files_properties(measure/roofline.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)

# The profile's page is kept as HTML, and compiled in as a string.
file(READ measure/profile_page.html page)
file(CONFIGURE OUTPUT profile_page.inc CONTENT "R\"page(@page@)page\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS measure/profile_page.html)
target_include_directories(falconet_tools PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
