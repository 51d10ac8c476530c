# The commands and the libraries that they use, apart from the runtime.

falconet_header_library(cli11 CLI/CLI.hpp https://github.com/CLIUtils/CLI11.git v2.1.2 include)
falconet_header_library(json nlohmann/json.hpp https://github.com/nlohmann/json.git v3.11.2 include)

add_library(falconet_tools STATIC
  commands/bench.cpp
  commands/commands.cpp
  commands/compare.cpp
  commands/convert.cpp
  commands/devices.cpp
  commands/inspect.cpp
  commands/profile.cpp
  commands/quantize.cpp
  commands/run.cpp
  commands/serve.cpp
  commands/verify.cpp
  commands/worker.cpp
  console/alike.cpp
  console/console.cpp
  console/text.cpp
  edit/cleanup.cpp
  edit/constant_weights.cpp
  edit/dead_branches.cpp
  edit/equivalence.cpp
  edit/evaluator.cpp
  edit/float16_weights.cpp
  edit/float32_graph.cpp
  edit/fold_constants.cpp
  edit/fold_into_convolutions.cpp
  edit/graph_utilities.cpp
  edit/guards.cpp
  edit/model_files.cpp
  edit/name_generator.cpp
  edit/opset_upgrade.cpp
  edit/simplify.cpp
  edit/sparsity.cpp
  edit/use_def.cpp
  flags/limit_settings.cpp
  flags/mnn_arguments.cpp
  flags/shared_flags.cpp
  measure/ab_run.cpp
  measure/attribution.cpp
  measure/comparison.cpp
  measure/layer_profile.cpp
  measure/layer_recorder.cpp
  measure/model_layers.cpp
  measure/model_variants.cpp
  measure/operation_cases.cpp
  measure/operation_timing.cpp
  measure/profile_files.cpp
  measure/record.cpp
  measure/roofline.cpp
  measure/statistics.cpp
  measure/supervisor.cpp
  measure/worker.cpp
  measure/worker_process.cpp
  outputs/classes.cpp
  outputs/json_lines.cpp
  outputs/maps.cpp
  outputs/objects.cpp
  outputs/output_files.cpp
  outputs/speech.cpp
  outputs/task.cpp
  platform/board.cpp
  quantization/agreement.cpp
  quantization/bias_correction.cpp
  quantization/block_fit.cpp
  quantization/calibration.cpp
  quantization/equalization.cpp
  quantization/histogram.cpp
  quantization/network.cpp
  quantization/output_error.cpp
  quantization/preparation.cpp
  quantization/qdq_writer.cpp
  quantization/report.cpp
  quantization/samples.cpp
  quantization/sensitivity.cpp
  quantization/weight_only.cpp
  quantization/weights.cpp
  remote/compatibility.cpp
  remote/connection.cpp
  remote/frames.cpp
  remote/job_builder.cpp
  remote/remote_job.cpp
  remote/server.cpp
  remote/upload_set.cpp
  runner/axis_sizes.cpp
  runner/feature_list.cpp
  runner/find_files.cpp
  runner/generation.cpp
  runner/input_flags.cpp
  runner/input_shapes.cpp
  runner/inputs.cpp
  runner/layer_weights.cpp
  runner/made_up_inputs.cpp
  runner/model_card.cpp
  runner/model_graph.cpp
  runner/python_literal.cpp
  runner/runner.cpp
  runner/sample_files.cpp
  runner/sample_runner.cpp
  runner/session_report.cpp
  runner/setup.cpp
  runner/values.cpp
  verification/against_reference.cpp
  verification/against_test_data.cpp
  verification/graph_verifier.cpp
  verification/noise_floor.cpp
  verification/roundings.cpp
)
falconet_platform_sources(falconet_tools
  platform/child_process
  platform/core_wait
  platform/file_sync
  platform/handle
  platform/machine
  platform/process_control
  platform/program_start
  platform/shared_memory
  platform/stream
)
if(UNIX)
  falconet_platform_sources(falconet_tools platform/nameless_file)
endif()
# Only the tools edit and write ONNX files.
target_sources(falconet_tools PRIVATE
  ../onnx/document/document.cpp
  ../onnx/document/document_reader.cpp
  ../onnx/document/document_writer.cpp
  ../onnx/document/sparse_tensors.cpp
)
falconet_configure(falconet_tools)
target_link_libraries(falconet_tools
  PUBLIC falconet
  PRIVATE falconet_files Threads::Threads)

if(FALCONET_AUDIO_FILES)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(falconet_audio_codecs REQUIRED IMPORTED_TARGET samplerate sndfile)
  target_sources(falconet_tools PRIVATE runner/audio.cpp)
  target_link_libraries(falconet_tools PRIVATE PkgConfig::falconet_audio_codecs)
else()
  target_sources(falconet_tools PRIVATE runner/no_audio.cpp)
endif()

# The roofline's probe must use fused multiply-adds, as the kernels do.
set_source_files_properties(measure/roofline.cpp PROPERTIES
                            COMPILE_OPTIONS "-ffp-contract=fast;${FALCONET_FUTURE_OPTIONS}")

# The profile's page is kept as HTML, and compiled in as a string.
file(READ measure/profile_page.html page)
file(CONFIGURE OUTPUT profile_page.inc CONTENT "R\"page(@page@)page\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS measure/profile_page.html)
target_include_directories(falconet_tools PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
