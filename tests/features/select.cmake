# Checks the value of FALCONET_WITHOUT as configuring the project does.
cmake_minimum_required(VERSION 3.22)
include(${PROJECT_SOURCE_DIR}/cmake/feature_selection.cmake)
