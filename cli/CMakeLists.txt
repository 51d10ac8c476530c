# The falconet command.

add_executable(falconet_command main.cpp)
falconet_configure(falconet_command)
set_target_properties(falconet_command PROPERTIES
  OUTPUT_NAME falconet
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(falconet_command PRIVATE falconet_tools)

if(FALCONET_INSTALL)
  install(TARGETS falconet_command)
endif()
