# The code for Android, run here against stand-ins for its libraries.

find_path(FALCONET_android_INCLUDE_DIR android/asset_manager.h PATH_SUFFIXES android REQUIRED)

add_library(falconet_android_tests OBJECT
  ../../src/android/assets.cpp
  ../../src/android/platform/asset_android.cpp
  ../../src/android/platform/logcat_android.cpp
  ../../src/c/android.cpp
  android_test.cpp
  stand_ins.cpp
)
falconet_configure(falconet_android_tests)
target_include_directories(falconet_android_tests PRIVATE ..)
target_include_directories(falconet_android_tests SYSTEM PRIVATE ${FALCONET_android_INCLUDE_DIR})
target_link_libraries(falconet_android_tests PRIVATE GTest::gmock)
target_link_libraries(falconet_tests PRIVATE falconet_android_tests)
