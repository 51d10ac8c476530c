# The runtime's libraries. All are used as headers only, so it links nothing but the C and C++
# runtimes. Each comes from the system when it is there, and from a pinned release otherwise.

include(FetchContent)
find_package(Threads REQUIRED)

# Appends the folder that holds `header` to FALCONET_HEADER_LIBRARIES.
function(falconet_header_library name header repository tag folder)
  find_path(FALCONET_${name}_INCLUDE_DIR ${header})
  set(found ${FALCONET_${name}_INCLUDE_DIR})
  if(NOT found)
    # SOURCE_SUBDIR names a folder without a CMakeLists.txt, so that nothing of theirs is built.
    FetchContent_Declare(${name} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON
                         SOURCE_SUBDIR headers-only)
    FetchContent_MakeAvailable(${name})
    set(found ${${name}_SOURCE_DIR}/${folder})
  endif()
  set(FALCONET_HEADER_LIBRARIES ${FALCONET_HEADER_LIBRARIES} ${found} PARENT_SCOPE)
endfunction()

falconet_header_library(fmt fmt/format.h https://github.com/fmtlib/fmt.git 9.1.0 include)
falconet_header_library(highway hwy/highway.h https://github.com/google/highway.git 1.0.3 .)
falconet_header_library(protozero protozero/pbf_reader.hpp
                        https://github.com/mapbox/protozero.git v1.7.1 include)
