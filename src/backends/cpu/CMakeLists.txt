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
  sparse/sparse_routine.cpp
  sparse/sparse_weights.cpp
  winograd/float_routine.cpp
  winograd/winograd.cpp
)

# A source is followed by the features without which a build leaves it out of its table.
falconet_add_table(cpu::routine_tables HEADER backends/cpu/routines.h TYPE "const cpu::RoutineTable")
falconet_add_listed_sources(falconet cpu::routine_tables cpu::%_routines
  attention/attention.cpp:attention
  conv/float_conv.cpp:convolution
  elementwise/elementwise.cpp
  fourier.cpp:fourier
  gemm/grouped_matmul.cpp:blocks
  gemm/matmul.cpp:matmul
  gemm/panel_matmul.cpp:blocks
  gemm/typed_matmul.cpp:matmul:all_types
  indexing/gather_scatter.cpp:indexing
  indexing/non_zero.cpp:selection
  indexing/sort.cpp:selection
  indexing/suppression.cpp:selection
  integers/integer_elementwise.cpp:int8
  integers/integer_gemm.cpp:int8
  integers/integer_pools.cpp:int8
  integers/integer_resize.cpp:int8
  numerics.cpp:numerics
  pictures/picture.cpp:pictures
  recurrent.cpp:recurrent
  reduce/normalization.cpp
  reduce/reduce.cpp:reduction
  sampling/overlap_add.cpp:pooling
  sampling/points.cpp:sampling
  sampling/pools.cpp:pooling
  sampling/resample.cpp:pooling
)

falconet_add_table(cpu::fast_convolution_methods
                   HEADER backends/cpu/conv/convolution.h TYPE "const cpu::ConvolutionMethod")
falconet_add_listed_sources(falconet cpu::fast_convolution_methods cpu::%_method
  sparse/float_sparse.cpp:sparse
  sparse/integer_sparse.cpp:sparse:int8
  winograd/integer_winograd.cpp:winograd:int8
  winograd/line_winograd.cpp:line_winograd
  winograd/square_winograd.cpp:winograd
)

add_subdirectory(kernels)
