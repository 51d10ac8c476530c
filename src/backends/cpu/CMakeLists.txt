target_sources(falconet PRIVATE
  backend.cpp
  isa.cpp
  parallel_loop.cpp
  strided_copy.cpp
  attention/heads.cpp
  conv/convolution.cpp
  conv/depthwise.cpp
  conv/direct.cpp
  conv/float_direct.cpp
  elementwise/interpreter.cpp
  elementwise/interpreter_plan.cpp
  elementwise/masked_copy.cpp
  elementwise/patterns.cpp
  elementwise/typed_interpreter.cpp
  gemm/batched_gemm.cpp
  gemm/epilogue.cpp
  gemm/gemv.cpp
  gemm/narrow_weights.cpp
  gemm/packed_blocks.cpp
  gemm/packing.cpp
  gemm/panel_gemm.cpp
  gemm/tied_embeddings.cpp
  integers/integer_depthwise.cpp
  integers/requantization.cpp
  pictures/resizer.cpp
  pictures/taps.cpp
  pictures/warper.cpp
  winograd/float_routine.cpp
  winograd/winograd.cpp
)

# Compiles sources, and makes a generated table of what each defines: `folder/stem.cpp` defines
# `stem_<suffix>`. A source that a build leaves out has no row.
function(falconet_list_cpu_sources table suffix)
  cmake_parse_arguments(PARSE_ARGV 2 ARG "" "HEADER;TYPE" SOURCES)
  falconet_add_table(cpu::${table} HEADER backends/cpu/${ARG_HEADER} TYPE "const cpu::${ARG_TYPE}")
  foreach(source IN LISTS ARG_SOURCES)
    target_sources(falconet PRIVATE ${source})
    cmake_path(GET source STEM stem)
    falconet_add_table_row(cpu::${table} cpu::${stem}_${suffix} SOURCE ${source})
  endforeach()
endfunction()

falconet_list_cpu_sources(routine_tables routines HEADER routines.h TYPE RoutineTable SOURCES
  attention/attention.cpp
  conv/float_conv.cpp
  elementwise/elementwise.cpp
  fourier.cpp
  gemm/grouped_matmul.cpp
  gemm/matmul.cpp
  gemm/panel_matmul.cpp
  gemm/typed_matmul.cpp
  indexing/gather_scatter.cpp
  indexing/non_zero.cpp
  indexing/sort.cpp
  indexing/suppression.cpp
  integers/integer_elementwise.cpp
  integers/integer_gemm.cpp
  integers/integer_pools.cpp
  integers/integer_resize.cpp
  numerics.cpp
  pictures/picture.cpp
  recurrent.cpp
  reduce/normalization.cpp
  reduce/reduce.cpp
  sampling/overlap_add.cpp
  sampling/points.cpp
  sampling/pools.cpp
  sampling/resample.cpp
)

falconet_list_cpu_sources(fast_convolution_methods method
  HEADER conv/convolution.h TYPE ConvolutionMethod SOURCES
  winograd/integer_winograd.cpp
  winograd/line_winograd.cpp
  winograd/square_winograd.cpp
)

add_subdirectory(kernels)
