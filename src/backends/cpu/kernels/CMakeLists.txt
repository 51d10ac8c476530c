# Compiles kernel sources for one instruction set, into a namespace of that name.
function(falconet_add_kernels isa)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;DEFINITIONS;OPTIONS")
  set(target falconet_kernels_${isa})
  add_library(${target} OBJECT ${ARG_SOURCES})
  falconet_configure(${target})
  # Highway's own dispatch needs AES for its NEON target, which a Raspberry Pi 4 lacks. Its
  # assertions need its library, which is not linked.
  target_compile_definitions(${target} PRIVATE
    FALCONET_ISA=${isa} HWY_DISABLE_PCLMUL_AES HWY_IS_DEBUG_BUILD=0 ${ARG_DEFINITIONS})
  # Optimised in every build type. That also inlines every shared inline function, whose
  # out-of-line copy could carry wider instructions into the rest of the program.
  # Kernels never throw, and GCC 12 and 13 crash on some of them when they might.
  # They fuse a multiply and an add only where they say so.
  target_compile_options(${target} PRIVATE -O2 -fno-exceptions -ffp-contract=off ${ARG_OPTIONS})
  target_sources(falconet PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

set(integers integers/native.cpp)
set(all
  block_weights.cpp
  conversions.cpp
  copies.cpp
  masks.cpp
  normalization.cpp
  odd_transposes.cpp
  pictures.cpp
  products.cpp
  reductions.cpp
  sampling.cpp
  strips.cpp
  transposes.cpp
  vectors.cpp
  ${integers}
)

target_sources(falconet PRIVATE tables.cpp)
# Every AArch64 processor has NEON.
if(NOT FALCONET_AARCH64)
  falconet_add_kernels(portable SOURCES ${all} DEFINITIONS HWY_COMPILE_ONLY_EMU128 FALCONET_PORTABLE)
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  falconet_add_kernels(avx2 SOURCES ${all} DEFINITIONS HWY_COMPILE_ONLY_STATIC FALCONET_LANES=8
                       OPTIONS -march=x86-64-v3 -mprfchw)
  falconet_add_kernels(avx2_vnni SOURCES ${integers} OPTIONS -march=x86-64-v3 -mavxvnni)
  # GCC 12 warns of the undefined vectors inside its own intrinsics.
  set(avx512 -march=x86-64-v4 -mprfchw $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized -Wno-maybe-uninitialized>)
  falconet_add_kernels(avx512 SOURCES ${all} DEFINITIONS HWY_COMPILE_ONLY_STATIC FALCONET_LANES=16
                       OPTIONS ${avx512})
  falconet_add_kernels(avx512_vnni SOURCES ${integers} OPTIONS ${avx512} -mavx512vnni)
  falconet_add_kernels(avx512_bf16 SOURCES halves_x86.cpp DEFINITIONS HWY_COMPILE_ONLY_STATIC
                       FALCONET_LANES=16 OPTIONS ${avx512} -mavx512bf16)
elseif(FALCONET_AARCH64)
  # Scheduled for an in-order core, since the others reorder for themselves. GCC's first pass would
  # hoist so many loads that sums spill, and its second needs registers that are not reused at once.
  set(scheduled -mtune=cortex-a55 $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns -frename-registers>)
  # Highway marks its functions +crypto, and they inline only into code marked alike. A Raspberry Pi 4
  # lacks those instructions, and a test checks that none is emitted.
  falconet_add_kernels(neon SOURCES ${all} DEFINITIONS HWY_COMPILE_ONLY_STATIC FALCONET_LANES=4
                       OPTIONS -march=armv8-a+crypto ${scheduled})
  falconet_add_kernels(neon_dot SOURCES ${integers} OPTIONS -march=armv8.2-a+dotprod ${scheduled})
  falconet_add_kernels(neon_i8mm SOURCES ${integers}
                       OPTIONS -march=armv8.2-a+dotprod+i8mm ${scheduled})
  falconet_add_kernels(neon_fp16 SOURCES arm/halves.cpp OPTIONS -march=armv8.2-a+fp16 ${scheduled})
  falconet_add_kernels(neon_bf16 SOURCES arm/halves.cpp OPTIONS -march=armv8.2-a+bf16 ${scheduled})
endif()
