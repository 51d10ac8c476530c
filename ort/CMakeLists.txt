# The drop-in libonnxruntime.so: ONNX Runtime's C interface, over the public C++ one.

# The newest release whose interface it serves, 1.32.
set(newest_api 32)

add_library(falconet_onnxruntime SHARED
  allocators.cpp
  background.cpp
  bindings.cpp
  boundary.cpp
  environment.cpp
  metadata.cpp
  model_files.cpp
  options.cpp
  runner.cpp
  sessions.cpp
  table.cpp
  types.cpp
  values.cpp
)
falconet_platform_sources(falconet_onnxruntime platform/variables)
falconet_configure(falconet_onnxruntime)
target_include_directories(falconet_onnxruntime PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(falconet_onnxruntime PRIVATE FALCONET_ORT_API_VERSION=${newest_api})
target_link_libraries(falconet_onnxruntime PRIVATE falconet Threads::Threads)
falconet_hide_archives(falconet_onnxruntime)

# A program that was linked with ONNX Runtime asks for symbols under that release's name, such as
# VERS_1.28.2, and the loader refuses a library without it. So this one defines every such name.
# Its own symbols have no version, and the loader takes those for any.
set(versions "FALCONET { local: _Z*; };\n")
foreach(minor RANGE ${newest_api})
  foreach(patch RANGE 9)
    string(APPEND versions "VERS_1.${minor}.${patch} {};\n")
  endforeach()
endforeach()
set(exports ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
file(CONFIGURE OUTPUT ${exports} CONTENT "${versions}")
# It is never unloaded, since a thread of RunAsync may outlast the program's last call.
target_link_options(falconet_onnxruntime PRIVATE
  LINKER:--version-script=${exports} LINKER:-z,nodelete)

set_target_properties(falconet_onnxruntime PROPERTIES
  OUTPUT_NAME onnxruntime
  EXPORT_NAME onnxruntime
  LINK_DEPENDS ${exports})
add_library(falconet::onnxruntime ALIAS falconet_onnxruntime)

# ONNX Runtime's own releases go by this name.
set(alias ${CMAKE_CURRENT_BINARY_DIR}/libonnxruntime.so.1)
file(CREATE_LINK libonnxruntime.so ${alias} SYMBOLIC)

if(FALCONET_INSTALL)
  # In a folder of its own, so that installing Falconet replaces nobody's ONNX Runtime.
  set(folder ${CMAKE_INSTALL_LIBDIR}/falconet)
  if(BUILD_SHARED_LIBS)
    set_target_properties(falconet_onnxruntime PROPERTIES INSTALL_RPATH "$ORIGIN/..")
  endif()
  install(TARGETS falconet_onnxruntime EXPORT falconet LIBRARY DESTINATION ${folder})
  install(FILES ${alias} DESTINATION ${folder})
endif()
