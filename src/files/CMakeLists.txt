# Pictures, tensors and labels in files, and drawing. Apart from the runtime, which links no codec.

find_package(PkgConfig REQUIRED)
pkg_check_modules(codecs REQUIRED IMPORTED_TARGET libexif libjpeg spng)
find_path(FALCONET_stb_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)

add_library(falconet_files STATIC
  bmp.cpp
  c_files.cpp
  drawing.cpp
  file.cpp
  files.cpp
  jpeg.cpp
  labels.cpp
  npy.cpp
  picture.cpp
  png.cpp
)
add_library(falconet::files ALIAS falconet_files)
falconet_configure(falconet_files)
target_include_directories(falconet_files SYSTEM PRIVATE ${FALCONET_stb_INCLUDE_DIR})
target_link_libraries(falconet_files PUBLIC falconet PRIVATE PkgConfig::codecs)
