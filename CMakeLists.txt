cmake_minimum_required(VERSION 3.29)
project(Temper VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(absl REQUIRED)
find_package(CLI11 REQUIRED)
find_package(dnnl REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(protobuf CONFIG REQUIRED)
find_package(ONNX REQUIRED)
find_package(tomlplusplus REQUIRED)

include(CTest)
include(sanitizers/flags.cmake)
include(cmake/targets.cmake)

foreach(layer runtime kernels sanitizers repro fuzz)
  add_subdirectory(${layer})
endforeach()
# The front end starts the sanitizer builds' programs, and is not one of them.
if(NOT TEMPER_SANITIZER)
  add_subdirectory(cli)
endif()
