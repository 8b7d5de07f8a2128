# The targets that other projects link, and their installation. Installing the release build also
# installs the ASan, TSan and fast builds beside it.
if(TEMPER_SANITIZER)
  set(build ${TEMPER_SANITIZER})
else()
  set(build release)
endif()
set(home lib/temper)
include(${CMAKE_CURRENT_LIST_DIR}/headers.cmake)

# Declares Temper::NAME, which only links other targets.
function(temper_interface name)
  add_library(temper_${name}_interface INTERFACE)
  target_link_libraries(temper_${name}_interface INTERFACE ${ARGN})
  temper_export(temper_${name}_interface ${name})
endfunction()

temper_interface(flags)
target_compile_features(temper_flags_interface INTERFACE cxx_std_20)
target_compile_definitions(temper_flags_interface INTERFACE ${TEMPER_DEFINITIONS})
target_compile_options(temper_flags_interface INTERFACE -fPIC ${TEMPER_SANITIZE})
target_link_options(temper_flags_interface INTERFACE ${TEMPER_SANITIZE} ${TEMPER_LINK_OPTIONS})
if(TEMPER_SANITIZER)
  # The harness tells whose code a stack frame is by its path, so paths must start at the project.
  target_compile_options(temper_flags_interface INTERFACE ${TEMPER_COUNTERS}
                         -ffile-prefix-map=$<TARGET_PROPERTY:SOURCE_DIR>/=)
endif()
target_include_directories(temper_flags_interface SYSTEM INTERFACE
                           $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<INSTALL_INTERFACE:include/temper>)
temper_interface(inference Temper::flags temper_kernels)
temper_interface(temper Temper::inference temper_train)
temper_interface(testing Temper::temper temper_repro)
if(TARGET temper_gtest)
  temper_interface(schedules Temper::testing temper_gtest)
endif()
if(TEMPER_HAS_CUDA)
  list(TRANSFORM TEMPER_CUDA_LIBRARIES PREPEND "LINKER:-rpath," OUTPUT_VARIABLE cuda_search_paths)
  target_link_options(temper_inference_interface INTERFACE ${cuda_search_paths}
    $<BUILD_INTERFACE:LINKER:-rpath$<COMMA>${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/lib>
    $<INSTALL_INTERFACE:LINKER:-rpath$<COMMA>$<INSTALL_PREFIX>/${home}/lib>)
endif()

if(NOT PROJECT_IS_TOP_LEVEL)
  include(${CMAKE_CURRENT_LIST_DIR}/module_scanning.cmake)
  return()
endif()

# Gives Temper::TARGET the file set `name`, with the headers in the further arguments.
function(temper_header_set target name)
  target_sources(temper_${target}_interface INTERFACE FILE_SET ${name} TYPE HEADERS
                 BASE_DIRS ${PROJECT_SOURCE_DIR} FILES ${ARGN})
endfunction()

temper_header_set(temper public ${TEMPER_PUBLIC_HEADERS})
temper_header_set(temper kit ${TEMPER_KIT_HEADERS})
temper_header_set(testing kit_testing ${TEMPER_TESTING_HEADERS})

# Fails if Temper::inference links, directly or through our libraries, anything but those listed
# here. So it gets no trainer, no harness, and neither zlib nor JSON.
function(temper_check_inference_links)
  set(ours "flags|inference|runtime|autodiff|formats|onnx|kernels|cuda_host")
  set(theirs "absl::.*|DNNL::dnnl|hwy::hwy|ONNX::onnx|protobuf::libprotobuf|magic_enum::.*")
  set(pending Temper::inference)
  set(seen "")
  while(pending)
    list(POP_FRONT pending library)
    string(REGEX REPLACE "^\\$<LINK_ONLY:(.*)>$" "\\1" library "${library}")
    if(NOT TARGET "${library}" OR library IN_LIST seen OR library MATCHES "^(${theirs})$")
      continue()
    elseif(NOT library MATCHES "^(temper_|Temper::)(${ours})$")
      message(FATAL_ERROR "Temper::inference must not link ${library}")
    endif()
    list(APPEND seen ${library})
    get_property(links TARGET ${library} PROPERTY INTERFACE_LINK_LIBRARIES)
    list(APPEND pending ${links})
  endwhile()
endfunction()

temper_check_inference_links()
if(BUILD_TESTING AND NOT TEMPER_SANITIZER)
  get_target_property(abseil_folders absl::status INTERFACE_INCLUDE_DIRECTORIES)
  list(TRANSFORM abseil_folders PREPEND -isystem)
  add_test(NAME InstalledHeaders.AreClosedAndCompileAlone
           COMMAND python3 ${PROJECT_SOURCE_DIR}/tests/runtime/installed_headers.py
                   ${CMAKE_CXX_COMPILER} ${abseil_folders})
endif()

# Installs a symbolic link `folder`/`name` that points to `target`.
function(temper_install_link target folder name)
  set(link ${PROJECT_BINARY_DIR}/links/${folder})
  file(MAKE_DIRECTORY ${link})
  file(CREATE_LINK ${target} ${link}/${name} SYMBOLIC)
  install(FILES ${link}/${name} DESTINATION ${folder})
endfunction()

get_property(libraries GLOBAL PROPERTY TEMPER_LIBRARIES)
if(TEMPER_SANITIZER)
  list(REMOVE_ITEM libraries temper_triage temper_campaign temper_binding_steps)
endif()
get_target_property(programs temper_runtime TEMPER_PROGRAMS)
set_target_properties(temper_runtime PROPERTIES EXPORT_PROPERTIES TEMPER_PROGRAMS)
# The build and the installation have the same library search path. If they differed, CMake would
# pad the build's with empty entries, each of which the loader takes for the current folder.
set(search_path $ORIGIN/lib $ORIGIN/../../lib ${TEMPER_CUDA_LIBRARIES})
set_target_properties(${programs} PROPERTIES INSTALL_RPATH "${search_path}"
                      INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS ${libraries} EXPORT libraries
        ARCHIVE DESTINATION ${home}/${build}/lib OBJECTS DESTINATION ${home}/${build}/lib
        FILE_SET public DESTINATION include/temper FILE_SET kit DESTINATION include/temper
        FILE_SET kit_testing DESTINATION include/temper)
install(EXPORT libraries NAMESPACE Temper:: FILE ${build}.cmake DESTINATION lib/cmake/Temper)
install(TARGETS ${programs} RUNTIME_DEPENDENCY_SET shared DESTINATION ${home}/${build}/bin)

if(TEMPER_SANITIZER)
  temper_install_link(../../bin/llvm-symbolizer ${home}/${build}/bin llvm-symbolizer)
  return()
endif()

add_executable(temper_symbolizer IMPORTED)
file(REAL_PATH ${TEMPER_SYMBOLIZER} symbolizer)
set_target_properties(temper_symbolizer PROPERTIES IMPORTED_LOCATION ${symbolizer})
install(IMPORTED_RUNTIME_ARTIFACTS temper_symbolizer RUNTIME_DEPENDENCY_SET shared DESTINATION ${home}/bin)
cmake_path(GET symbolizer FILENAME symbolizer)
if(NOT symbolizer STREQUAL "llvm-symbolizer")
  temper_install_link(${symbolizer} ${home}/bin llvm-symbolizer)
endif()
install(CODE "if(POLICY CMP0207)\n  cmake_policy(SET CMP0207 NEW)\nendif()")
install(RUNTIME_DEPENDENCY_SET shared DESTINATION ${home}/lib POST_EXCLUDE_REGEXES "^(/usr)?/lib")
if(TEMPER_HAS_CUDA)
  install(PROGRAMS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/lib/libtemper_cuda.so DESTINATION ${home}/lib)
endif()
temper_install_link(../${home}/release/bin/temper bin temper)

# The file `project` tells the command where repro/cases is. An installed command uses the current
# folder.
file(WRITE ${PROJECT_BINARY_DIR}/project .)
install(FILES ${PROJECT_BINARY_DIR}/project repro/worker/programs/replay_module.map DESTINATION ${home})
install(DIRECTORY docs examples DESTINATION share/temper)
install(DIRECTORY ci/slurm ci/templates DESTINATION share/temper/ci USE_SOURCE_PERMISSIONS)
install(PROGRAMS ci/gates/report.sh DESTINATION share/temper/ci/gates)
install(FILES README.md CHANGELOG.md environment.yml DESTINATION share/temper)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(TemperConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/TemperConfig.cmake cmake/dependencies.cmake cmake/harness.cmake
              cmake/module_scanning.cmake ${PROJECT_BINARY_DIR}/TemperConfigVersion.cmake DESTINATION lib/cmake/Temper)

foreach(sanitizer asan tsan fast)
  cmake_path(SET other NORMALIZE ${PROJECT_BINARY_DIR}/../${sanitizer})
  install(CODE "
    if(NOT EXISTS [[${other}/bin/temper_probe]])
      message(FATAL_ERROR [[${other} is not built; run `make harness`]])
    endif()
    include([[${other}/cmake_install.cmake]])")
endforeach()

set(CPACK_GENERATOR TZST)
set(CPACK_PACKAGE_FILE_NAME temper-${PROJECT_VERSION}-linux-x86_64)
set(CPACK_SOURCE_GENERATOR "")
include(CPack)
