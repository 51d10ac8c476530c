target_sources(falconet PRIVATE assets.cpp)
falconet_platform_sources(falconet platform/asset platform/logcat)
target_link_libraries(falconet PRIVATE android log)

# Some phones have pages of 16 KB, and NDKs before r28 align for 4 KB. Whatever links this must too.
target_link_options(falconet INTERFACE -Wl,-z,max-page-size=16384 -Wl,-z,common-page-size=16384)
