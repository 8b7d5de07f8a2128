# A user's project in C. test_c_library.py builds it against an installation.
cmake_minimum_required(VERSION 3.16)
project(TemperFromC LANGUAGES C)
set(CMAKE_C_STANDARD 99)
find_package(TemperC REQUIRED)
add_executable(api_test api_test.c)
target_compile_options(api_test PRIVATE -Wall -Wextra -pedantic -Werror)
target_link_libraries(api_test Temper::c)
