target_sources(falconet PRIVATE devices.cpp)
set_source_files_properties(devices.cpp TARGET_DIRECTORY falconet PROPERTIES COMPILE_DEFINITIONS
  "FALCONET_OPENCL=$<BOOL:${FALCONET_OPENCL}>;FALCONET_VULKAN=$<BOOL:${FALCONET_VULKAN}>")
if(NOT FALCONET_OPENCL AND NOT FALCONET_VULKAN)
  return()
endif()

falconet_platform_sources(falconet platform/driver_libraries)
target_sources(falconet_cold PRIVATE
  backend.cpp
  device_partitions.cpp
  executable.cpp
  host_steps.cpp
  kernel_library.cpp
  kernel_source.cpp
  storage.cpp
  traits.cpp
  tuner.cpp
  workspace.cpp
  kernels/access.cpp
  kernels/attention.cpp
  kernels/attention_heads.cpp
  kernels/elementwise.cpp
  kernels/epilogue.cpp
  kernels/expression.cpp
  kernels/faults.cpp
  kernels/flash_attention.cpp
  kernels/fourier.cpp
  kernels/functions.cpp
  kernels/gemm.cpp
  kernels/gemm_operands.cpp
  kernels/gemm_tiles.cpp
  kernels/gemm_weights.cpp
  kernels/group_reduction.cpp
  kernels/indexing.cpp
  kernels/integers.cpp
  kernels/kernels.cpp
  kernels/local_gemm.cpp
  kernels/matrix_attention.cpp
  kernels/picture.cpp
  kernels/recurrent.cpp
  kernels/reductions.cpp
  kernels/register_gemm.cpp
  kernels/sort.cpp
  kernels/subnormals.cpp
  kernels/windows.cpp
  kernels/winograd.cpp
  kernels/writer.cpp
)

if(FALCONET_OPENCL)
  set(opencl
    opencl/api.cpp
    opencl/context.cpp
    opencl/dialect.cpp
    opencl/driver.cpp
    opencl/recording.cpp
    opencl/replay.cpp
  )
  target_sources(falconet PRIVATE ${opencl})
  if(MINGW)
    # OpenCL's header asks for MinGW's intrin.h, which in version 10 clashes with Clang's headers.
    set_source_files_properties(${opencl} TARGET_DIRECTORY falconet
                                PROPERTIES COMPILE_OPTIONS "-D__INTRIN_H_;-include;emmintrin.h")
  endif()
endif()
if(FALCONET_VULKAN)
  target_sources(falconet PRIVATE
    vulkan/api.cpp
    vulkan/buffer.cpp
    vulkan/context.cpp
    vulkan/dialect.cpp
    vulkan/driver.cpp
    vulkan/features.cpp
    vulkan/pipeline.cpp
    vulkan/recording.cpp
  )
  # glslang is built without the type information that this check would need to link.
  set_source_files_properties(vulkan/pipeline.cpp TARGET_DIRECTORY falconet
                              PROPERTIES COMPILE_OPTIONS -fno-sanitize=vptr)
  target_link_libraries(falconet PRIVATE
    glslang::SPIRV glslang::glslang glslang::glslang-default-resource-limits)
endif()
