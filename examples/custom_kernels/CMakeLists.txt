cmake_minimum_required(VERSION 3.29)
project(CustomKernels LANGUAGES CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
enable_testing()

set(TEMPER_GIT "" CACHE STRING "A git URL of Temper; if empty, the installed package is used")
if(TEMPER_GIT)
  include(FetchContent)
  FetchContent_Declare(Temper GIT_REPOSITORY ${TEMPER_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(Temper)
else()
  find_package(Temper REQUIRED)
endif()

# What you ship. It holds nothing of the harness.
add_library(my_kernels STATIC pointwise_conv.cc soft_cap.cc)
target_link_libraries(my_kernels PUBLIC Temper::temper)

temper_add_harness(SOURCES fuzzing.cc LINK my_kernels)
