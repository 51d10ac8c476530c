# Stands in for the NDK in `scripts/test android`. It compiles for AArch64 with a Clang and a libc++
# older than NDK r26's, against Debian's copies of Android's headers. It has glibc's headers in
# place of Android's C library, so it links nothing, and leaves empty programs.

set(ANDROID ON)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER clang++-16)
set(CMAKE_CXX_COMPILER_TARGET aarch64-linux-gnu)

cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../../../..)
set(libcxx ${root}/build/libraries/libc++-16/usr/lib/llvm-16/include/c++/v1)
# Android's C library would define the second.
set(macros "-D__ANDROID__ \"-D__RENAME_IF_FILE_OFFSET64(name)=\"")
set(CMAKE_CXX_FLAGS_INIT "${macros} -stdlib++-isystem \"${libcxx}\"")
set(jdk /usr/lib/jvm/default-java/include)
set(CMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES
    ${root}/tests/android/ndk/include /usr/include/android ${jdk} ${jdk}/linux)

set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_CXX_LINK_EXECUTABLE "<CMAKE_COMMAND> -E touch <TARGET>")
set(CMAKE_CXX_CREATE_SHARED_LIBRARY "<CMAKE_COMMAND> -E touch <TARGET>")
