# Shared settings of every target, and the helpers that declare one.
# Position-independent, so that the libraries can go into a plug-in.
add_compile_options(-fPIC -fno-semantic-interposition -fvisibility-inlines-hidden)
add_compile_options(-Wall -Wextra -Wshadow -Wthread-safety -Wno-missing-field-initializers
                    "SHELL:-Xclang -fno-pch-timestamp")
# Paths in reports start at the project's root, also when ccache has made them relative. So no object
# depends on the checkout's location, and clones share their cache.
file(RELATIVE_PATH root_from_build ${CMAKE_BINARY_DIR} ${PROJECT_SOURCE_DIR})
add_compile_options(-ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -ffile-prefix-map=${root_from_build}=
                    -ffile-compilation-dir=.)
# A copy of a program finds its libraries in a folder beside it.
set(CMAKE_BUILD_RPATH $ORIGIN/lib)
include_directories(${PROJECT_SOURCE_DIR})
link_libraries(absl::any_invocable absl::cleanup absl::cord absl::flat_hash_map absl::flat_hash_set
               absl::inlined_vector absl::status_macros absl::statusor absl::str_format absl::strings absl::time)

set(TEMPER_FILES_PER_BATCH 12 CACHE STRING "The most source files that are compiled as one")

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cc CONTENT "")

# Makes a library known as Temper::NAME, here and in the installed package.
function(temper_export target name)
  add_library(Temper::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  set_property(GLOBAL APPEND PROPERTY TEMPER_LIBRARIES ${target})
endfunction()

# Our own headers that nearly every file of a layer reaches. Parsing them is a quarter of its build.
set(TEMPER_KERNEL_HEADERS [["runtime/op/dispatch.h"]] [["runtime/op/registry.h"]]
                          [["runtime/gpu/gpu.h"]])
set(TEMPER_HARNESS_HEADERS ${TEMPER_KERNEL_HEADERS} [["runtime/session/session.h"]]
                           [["kernels/testing/generator.h"]] [["repro/case/case.h"]])

# Declares a precompiled header that other targets share through their PCH argument.
function(temper_pch name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;LINK;OPTIONS")
  add_library(pch_${name} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cc)
  target_link_libraries(pch_${name} PUBLIC ${arg_LINK})
  target_compile_options(pch_${name} PUBLIC ${arg_OPTIONS})
  target_precompile_headers(pch_${name} PRIVATE
    <algorithm> <any> <cmath> <filesystem> <functional> <map> <memory> <optional> <set> <span> <variant>
    <absl/container/flat_hash_map.h> <absl/container/inlined_vector.h>
    <absl/functional/any_invocable.h> <absl/status/status_macros.h> <absl/status/statusor.h>
    <absl/strings/str_cat.h> <absl/strings/str_format.h> <absl/strings/str_join.h>
    <absl/time/time.h> ${arg_HEADERS})
  # A precompiled header holds its checkout's path. So it is not cached, and ccache hashes this .sum
  # file and the text of each header instead.
  set_target_properties(pch_${name} PROPERTIES CXX_COMPILER_LAUNCHER "")
  get_target_property(headers pch_${name} PRECOMPILE_HEADERS)
  file(CONFIGURE OUTPUT CMakeFiles/pch_${name}.dir/cmake_pch.hxx.pch.sum
       CONTENT "${CMAKE_CXX_COMPILER} ${headers}")
endfunction()

# Compiles the `sources` of one folder together, in batches. Our files are small, and most of their
# compile time goes into the templates that they share. So a name in an anonymous namespace must be
# unique within its folder. Highway files include themselves, so they are compiled separately.
function(temper_batch target sources)
  list(FILTER sources EXCLUDE REGEX "_highway\\.cc$|/highway/|_winograd\\.cc$")
  set(folders ${sources})
  list(TRANSFORM folders REPLACE "/[^/]*$" "")
  list(REMOVE_DUPLICATES folders)
  foreach(folder IN LISTS folders)
    set(files "")
    foreach(source IN LISTS sources)
      cmake_path(GET source PARENT_PATH parent)
      if(parent STREQUAL folder)
        list(APPEND files ${source})
      endif()
    endforeach()
    list(LENGTH files count)
    math(EXPR batches "(${count} + ${TEMPER_FILES_PER_BATCH} - 1) / ${TEMPER_FILES_PER_BATCH}")
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${folder})
    string(MAKE_C_IDENTIFIER "${name}" name)
    set(index 0)
    foreach(file IN LISTS files)
      math(EXPR batch "${index} * ${batches} / ${count}")
      math(EXPR index "${index} + 1")
      if(count GREATER 1)
        set_source_files_properties(${file} PROPERTIES UNITY_GROUP ${name}_${batch})
      endif()
    endforeach()
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP
                        UNITY_BUILD_RELOCATABLE ON)
endfunction()

# Declares a static library, an object library or a program:
# temper_target(name [EXECUTABLE|OBJECT] [PCH name] SOURCES globs... [EXCLUDE regex] LINK ... OPTIONS ...)
function(temper_target name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "EXECUTABLE;OBJECT" "PCH;EXCLUDE" "SOURCES;LINK;OPTIONS")
  file(GLOB sources CONFIGURE_DEPENDS ${arg_SOURCES})
  if(arg_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${arg_EXCLUDE})
  endif()
  if(arg_EXECUTABLE)
    add_executable(${name} ${sources})
  else()
    set(kind STATIC)
    if(arg_OBJECT)
      set(kind OBJECT)
    endif()
    add_library(${name} ${kind} ${sources})
    temper_export(${name} ${name})
  endif()
  if(NOT arg_PCH)
    set(arg_PCH harness)
  endif()
  get_target_property(pch_links pch_${arg_PCH} LINK_LIBRARIES)
  target_link_libraries(${name} PUBLIC ${arg_LINK}
                        PRIVATE $<BUILD_LOCAL_INTERFACE:pch_${arg_PCH}> ${pch_links})
  target_compile_options(${name} PRIVATE ${arg_OPTIONS})
  temper_batch(${name} "${sources}")
  target_precompile_headers(${name} REUSE_FROM pch_${arg_PCH})
endfunction()

# Declares a program of the harness. Its objects form the library main_NAME, so that users can link
# the program again with their own kernels.
function(temper_program name)
  temper_target(main_${name} OBJECT ${ARGN})
  temper_link_program(${name} ${name} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  set_property(TARGET temper_runtime APPEND PROPERTY TEMPER_PROGRAMS ${name})
endfunction()

temper_pch(base)
temper_pch(kernels HEADERS ${TEMPER_KERNEL_HEADERS})
temper_pch(harness HEADERS ${TEMPER_HARNESS_HEADERS} OPTIONS ${TEMPER_HARNESS_OPTIONS})
temper_pch(json HEADERS <nlohmann/json.hpp> ${TEMPER_HARNESS_HEADERS} LINK nlohmann_json::nlohmann_json
           OPTIONS ${TEMPER_FRONT_END_OPTIONS})
temper_pch(protobuf HEADERS <onnx/onnx_pb.h> LINK ONNX::onnx protobuf::libprotobuf
           OPTIONS ${TEMPER_PROTOBUF_OPTIONS})
