# Compiles the kernels for one instruction set, into a namespace of that name.
function(falconet_add_kernels isa)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "DEFINITIONS;OPTIONS")
  set(target falconet_kernels_${isa})
  add_library(${target} OBJECT
    conversions.cpp
    copies.cpp
    masks.cpp
    pictures.cpp
    products.cpp
    reductions.cpp
    sampling.cpp
    strips.cpp
    transposes.cpp
    vectors.cpp
  )
  falconet_configure(${target})
  # Highway's own dispatch needs AES for its NEON target, which a Raspberry Pi 4 lacks.
  target_compile_definitions(${target} PRIVATE
    FALCONET_ISA=${isa} HWY_DISABLE_PCLMUL_AES ${ARG_DEFINITIONS})
  # Optimised in every build type. That also inlines every shared inline function, whose
  # out-of-line copy could carry wider instructions into the rest of the program.
  # Kernels never throw, and GCC 12 and 13 crash on some of them when they might.
  # They fuse a multiply and an add only where they say so.
  target_compile_options(${target} PRIVATE -O2 -fno-exceptions -ffp-contract=off ${ARG_OPTIONS})
  target_sources(falconet PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

target_sources(falconet PRIVATE tables.cpp)
falconet_add_kernels(portable DEFINITIONS HWY_COMPILE_ONLY_EMU128)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  falconet_add_kernels(avx2 DEFINITIONS HWY_COMPILE_ONLY_STATIC FALCONET_LANES=8
                       OPTIONS -march=x86-64-v3)
  falconet_add_kernels(avx512 DEFINITIONS HWY_COMPILE_ONLY_STATIC FALCONET_LANES=16
                       OPTIONS -march=x86-64-v4)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  # GCC's first scheduling pass hoists so many loads that the sums spill. Highway marks its
  # functions +crypto, and they inline only into code marked alike. No such instruction is emitted.
  falconet_add_kernels(neon DEFINITIONS HWY_COMPILE_ONLY_STATIC FALCONET_LANES=4
                       OPTIONS -march=armv8-a+crypto $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
endif()
