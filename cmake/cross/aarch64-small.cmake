# 64-bit Arm Linux, with Clang and LLD set for the smallest library. It links the system's C++
# runtime, as the GCC build does.

include(${CMAKE_CURRENT_LIST_DIR}/aarch64.cmake)

set(CMAKE_CXX_COMPILER clang++-19)
set(CMAKE_CXX_COMPILER_TARGET ${triple})
set(CMAKE_AR llvm-ar-19)
set(CMAKE_RANLIB llvm-ranlib-19)

# Only the functions that may throw then have unwind tables. GCC 12's stable_sort uses a deprecated function.
set(CMAKE_CXX_FLAGS_INIT
    "-flto -fno-asynchronous-unwind-tables -fno-unwind-tables -Wno-deprecated-declarations")
# The packed relocations need glibc 2.36, or Android 11. An outlined function must save more bytes
# than its unwind table takes.
foreach(kind EXE MODULE SHARED)
  string(JOIN " " CMAKE_${kind}_LINKER_FLAGS_INIT -fuse-ld=lld-19 -Wl,--icf=all,-O2,-Bsymbolic-functions
         -Wl,-z,pack-relative-relocs -Wl,-mllvm,-outliner-benefit-threshold=32)
endforeach()
