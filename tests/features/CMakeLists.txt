# One test program, linked once for each selection of features: from the library's own objects, less
# those of the features left out, and a table generated for that selection. No section is discarded,
# so any direct use of what is left out fails to link.

add_library(falconet_features_test OBJECT features_test.cpp ../support/onnx_writer.cpp)
falconet_configure(falconet_features_test)
target_include_directories(falconet_features_test PRIVATE .. ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(falconet_features_test PUBLIC GTest::gmock)

# The operators of every family, as the build reads them for a family that it leaves out.
set(rows "")
get_property(families GLOBAL PROPERTY FALCONET_operator_families_ROWS)
foreach(family IN LISTS families)
  falconet_read_operators(operators ${family})
  list(APPEND rows ${operators})
endforeach()
list(JOIN rows ",\n" rows)
file(CONFIGURE OUTPUT operators.inc CONTENT "${rows}\n")

get_target_property(objects falconet SOURCES)
list(FILTER objects INCLUDE REGEX "^\\$<TARGET_OBJECTS:")
list(APPEND objects $<TARGET_OBJECTS:falconet>)
get_target_property(libraries falconet LINK_LIBRARIES)

# The programs are built only for their tests, so that an ordinary build links nothing more.
add_custom_target(falconet_feature_programs)
add_test(NAME build_feature_programs
         COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target falconet_feature_programs)
set_tests_properties(build_feature_programs PROPERTIES FIXTURES_SETUP feature_programs)

# Adds the program and the test `name`, without the features that follow.
function(falconet_test_without name)
  set(unwanted "/feature_table[.]cpp")
  foreach(feature IN LISTS ARGN)
    list(APPEND unwanted __${feature}__)
    foreach(target IN LISTS FALCONET_${feature}_TARGETS)
      list(APPEND unwanted "/${target}[.]dir/")
    endforeach()
  endforeach()
  list(JOIN unwanted | unwanted)
  list(TRANSFORM objects REPLACE ".+" "$<FILTER:\\0,EXCLUDE,${unwanted}>")

  set(table ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
  falconet_write_feature_table(${table} ${ARGN})
  add_executable(${name} EXCLUDE_FROM_ALL ${table} ${objects})
  falconet_configure(${name})
  target_link_libraries(${name} PRIVATE falconet_features_test ${libraries})
  # RELRO pads the file to a whole page, which on AArch64 is 64 kB and hides a small feature.
  target_link_options(${name} PRIVATE LINKER:--strip-all LINKER:-z,norelro)
  add_dependencies(falconet_feature_programs ${name})
  add_test(NAME ${name} COMMAND ${name} $<TARGET_FILE:with_all_features> ${ARGN})
  set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED feature_programs)
endfunction()

falconet_test_without(with_all_features)

foreach(feature IN LISTS FALCONET_FEATURES)
  set(left_out ${feature})
  foreach(user IN LISTS FALCONET_FEATURES)
    falconet_first_left_out(missing "${FALCONET_${user}_NEEDS}" ${left_out})
    if(missing)
      list(APPEND left_out ${user})
    endif()
  endforeach()
  falconet_test_without(without_${feature} ${left_out})
endforeach()

set(left_out ${FALCONET_FEATURES})
list(REMOVE_ITEM left_out onnx)
falconet_test_without(with_only_onnx ${left_out})

# Configuring refuses a selection that cannot be built, and says why.
function(falconet_test_refusal name selection advice)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -DPROJECT_SOURCE_DIR=${PROJECT_SOURCE_DIR}
           -DFALCONET_WITHOUT=${selection} ${ARGN} -P ${CMAKE_CURRENT_SOURCE_DIR}/select.cmake)
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION ${advice})
endfunction()

falconet_test_refusal(refuses_unknown_feature attention,lstm "names \"lstm\", but the features")
falconet_test_refusal(refuses_feature_that_another_needs eager "Add pictures to FALCONET_WITHOUT")
falconet_test_refusal(refuses_feature_that_an_option_needs onnx
                      "FALCONET_BUILD_TOOLS needs the feature onnx" -DFALCONET_BUILD_TOOLS=ON)
