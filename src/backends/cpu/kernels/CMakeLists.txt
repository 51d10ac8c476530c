# The instruction sets, one row each. instruction_sets.cmake explains the arguments.
include(${CMAKE_CURRENT_LIST_DIR}/instruction_sets.cmake)

# The sources that are written for any vector. Each set adds the float32 GEMM that suits it. A
# source is followed by the features without which a build leaves it out. The first are for the
# steps that flush subnormal floats to zero.
set(flushing
  attention/flash_attention.cpp:attention
  attention/partial_attention.cpp:attention
  conv/depthwise.cpp:depthwise
  gemm/block_weights.cpp:blocks
  gemm/gemv.cpp:matmul
  gemm/narrow_gemv.cpp:matmul
  reduce/normalization.cpp
  sparse/sparse_gemm.cpp:sparse
  winograd/lines.cpp:line_winograd
  winograd/winograd.cpp:winograd
)
set(moving copy/copies.cpp copy/odd_transposes.cpp copy/transposes.cpp)
set(floats ${flushing} ${moving}
  copy/masked_copies.cpp:all_types
  elementwise/conversions.cpp
  elementwise/double_functions.cpp:all_types
  elementwise/operations.cpp
  elementwise/typed_operations.cpp:all_types
  fourier/butterflies.cpp:fourier
  gemm/typed_gemm.cpp:all_types
  pictures/pictures.cpp:pictures
  reduce/reductions.cpp:reduction
  reduce/typed_reductions.cpp:reduction
  sampling/planes.cpp:pooling
  sampling/points.cpp:sampling
  sampling/sampling.cpp:pooling
  select/selection.cpp:selection
)
set(integers
  integers/integer_blocks.cpp:blocks
  integers/integer_depthwise.cpp:int8
  integers/integer_elementwise.cpp:int8
  integers/integer_gemm.cpp:int8
  integers/integer_pools.cpp:int8
  integers/integer_resize.cpp:int8
)
list(TRANSFORM integers REPLACE ":.*" "" OUTPUT_VARIABLE paths)
set(FALCONET_INTEGER_KERNELS ${paths} CACHE INTERNAL "For the tests' emulated instruction set")
# Winograd's transforms outgrow a byte, so they suit only the sets that multiply int16.
set(wide_integers integers/integer_winograd.cpp:int8:winograd
                  integers/integer_sparse.cpp:int8:sparse)
set(all ${floats} ${integers} ${wide_integers})

# Every AArch64 processor has NEON, and every current browser has SIMD.
if(NOT FALCONET_AARCH64 AND NOT EMSCRIPTEN)
  falconet_instruction_set(portable PORTABLE COST 100 LANES 4 REGISTERS 16
    SOURCES ${all} gemm/float_gemm.cpp INTEGERS integers/portable.h)
endif()

if(FALCONET_X86_64)
  # GCC 12 warns of the undefined vectors inside its own intrinsics.
  set(v4 -march=x86-64-v4 -mprfchw
         $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized -Wno-maybe-uninitialized>)

  falconet_instruction_set(avx2 NEEDS avx2 COST 40 LANES 8 REGISTERS 16
    SOURCES ${all} gemm/float_gemm.cpp integers/avx2_matmul.cpp:int8 INTEGERS integers/avx2.h
    OPTIONS -march=x86-64-v3 -mprfchw)
  falconet_instruction_set(avx2_vnni NEEDS avx2 avx_vnni COST 30
    SOURCES ${integers} INTEGERS integers/avx2.h OPTIONS -march=x86-64-v3 -mavxvnni)
  falconet_instruction_set(avx512 NEEDS avx2 avx512 COST 20 LANES 16 REGISTERS 32
    SOURCES ${all} gemm/float_gemm.cpp INTEGERS integers/avx512.h OPTIONS ${v4})
  falconet_instruction_set(avx512_vnni NEEDS avx2 avx512 avx512_vnni COST 10
    SOURCES ${integers} INTEGERS integers/avx512.h OPTIONS ${v4} -mavx512vnni)
  falconet_instruction_set(avx512_bf16 NEEDS avx2 avx512 avx512_bf16 fast_bf16_dot COST 10
    LANES 16 REGISTERS 32 SOURCES x86/bf16_gemm.cpp:halves OPTIONS ${v4} -mavx512bf16)
  falconet_check_kernel_source(FALCONET_HAS_AMX "" "int main() { __asm__(\"tilerelease\"); }")
  if(FALCONET_HAS_AMX)
    falconet_instruction_set(amx NEEDS avx2 avx512 avx512_vnni avx512_bf16 amx COST 5
      LANES 16 REGISTERS 32 SOURCES x86/amx_bf16.cpp:halves x86/amx_int8.cpp:int8
      INTEGERS integers/avx512.h OPTIONS ${v4} -mavx512bf16)
  endif()
elseif(FALCONET_AARCH64)
  # Scheduled for an in-order core, since the others reorder for themselves. GCC's first pass would
  # hoist so many loads that accumulators spill, and its second needs registers that are not reused
  # at once.
  set(scheduled -mtune=cortex-a55 $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns -frename-registers>)

  # Highway marks its functions +crypto, and they inline only into code marked alike. A Raspberry
  # Pi 4 lacks those instructions, and a test checks that none is emitted.
  falconet_instruction_set(neon COST 60 LANES 4 REGISTERS 32
    SOURCES ${all} arm/neon_gemm.cpp INTEGERS integers/neon.h
    OPTIONS -march=armv8-a+crypto ${scheduled})
  falconet_instruction_set(neon_dot NEEDS neon_dot COST 30
    SOURCES ${integers} integers/cortex_a55_gemm.cpp:int8 INTEGERS integers/neon.h
    OPTIONS -march=armv8.2-a+dotprod ${scheduled})
  falconet_instruction_set(neon_i8mm NEEDS neon_dot neon_i8mm COST 20
    SOURCES ${integers} INTEGERS integers/neon.h OPTIONS -march=armv8.2-a+dotprod+i8mm ${scheduled})
  falconet_instruction_set(neon_fp16 NEEDS neon_fp16 COST 30
    SOURCES arm/fp16_gemm.cpp:halves arm/fp16_tensors.cpp:halves:all_types
            arm/fp16_activations.cpp:halves:all_types
    OPTIONS -march=armv8.2-a+fp16 ${scheduled})
  falconet_instruction_set(neon_bf16 NEEDS neon_dot neon_i8mm neon_bf16 COST 20
    SOURCES arm/bfmmla_gemm.cpp:halves OPTIONS -march=armv8.2-a+bf16 ${scheduled})

  # Without SVE, which Apple's cores have only in streaming mode. The check links the compiler's
  # routines for that mode too.
  set(sme -march=armv8.2-a+crypto+dotprod+i8mm+sme2)
  falconet_check_kernel_source(FALCONET_HAS_SME2 ${sme} "#include <arm_sme.h>
    #ifdef __ARM_FEATURE_SVE
    #error GCC 14 takes SME for a promise of SVE.
    #endif
    __arm_new(\"za\") __arm_locally_streaming void clear() { svzero_za(); }
    int main() { clear(); }")
  if(FALCONET_HAS_SME2)
    falconet_instruction_set(sme2 NEEDS neon_dot neon_i8mm neon_bf16 sme2 COST 10
      LANES 4 REGISTERS 32 INTEGERS integers/neon.h OPTIONS ${sme}
      SOURCES arm/sme_streaming.cpp arm/sme_attention.cpp:attention arm/sme_halves.cpp:halves
              arm/sme_int8.cpp:int8)
  endif()
elseif(FALCONET_ARMV7)
  # This NEON always flushes subnormal floats to zero, and has no exact division. So it has only the
  # kernels that may do the same, pools, and those that move data. GCC puts generic vectors of floats in
  # its registers only with the first of its options, and the others take back the rest of that.
  falconet_instruction_set(neon NEEDS neon COST 60 LANES 4 REGISTERS 16
    SOURCES ${flushing} ${moving} ${integers} ${wide_integers} arm/armv7_activations.cpp
            arm/armv7_gemm.cpp sampling/sampling.cpp:pooling
    INTEGERS integers/armv7.h
    OPTIONS -mfpu=neon-vfpv4
      "$<$<CXX_COMPILER_ID:GNU>:-funsafe-math-optimizations;-fno-associative-math>"
      "$<$<CXX_COMPILER_ID:GNU>:-fno-reciprocal-math;-fsigned-zeros>"
      "$<$<CXX_COMPILER_ID:GNU>:-mfp16-format=ieee;-fno-schedule-insns>")
elseif(EMSCRIPTEN)
  # A browser refuses a whole module for one instruction that it lacks, so a module has one set.
  set(name wasm_simd)
  set(relaxed "")
  if(FALCONET_RELAXED_SIMD)
    set(name wasm_relaxed)
    set(relaxed -mrelaxed-simd)
  endif()
  list(FILTER all EXCLUDE REGEX double_functions)  # Highway has no doubles here.
  falconet_instruction_set(${name} COST 60 LANES 4 REGISTERS 16
    SOURCES ${all} gemm/float_gemm.cpp INTEGERS integers/wasm.h
    OPTIONS -msimd128 ${relaxed} -sSUPPORT_LONGJMP=0)
endif()

target_sources(falconet PRIVATE kernel_list.cpp)
