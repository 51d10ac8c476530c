# falconet.jar, and the native library that it loads.

find_package(Java 1.8 REQUIRED COMPONENTS Development)
include(UseJava)

# The NDK has jni.h of its own. FindJNI would also ask for AWT, which a headless JDK lacks.
add_library(falconet_jni SHARED
  native/boundary.cpp
  native/sessions.cpp
  native/tensors.cpp
)
falconet_configure(falconet_jni)
target_link_libraries(falconet_jni PRIVATE falconet)
if(NOT ANDROID)
  file(REAL_PATH ${Java_JAVAC_EXECUTABLE} compiler)
  cmake_path(GET compiler PARENT_PATH tools)
  string(TOLOWER ${CMAKE_SYSTEM_NAME} system)
  target_include_directories(falconet_jni SYSTEM PRIVATE
    ${tools}/../include ${tools}/../include/${system})
endif()

file(GLOB sources CONFIGURE_DEPENDS src/org/falconet/*.java)
set(CMAKE_JAVA_COMPILE_FLAGS --release 8 -Xlint:all,-options -Werror)
add_jar(falconet_jar SOURCES ${sources} OUTPUT_NAME falconet)
