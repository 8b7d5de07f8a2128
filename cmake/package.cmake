# The targets that other projects link, and their installation. Installing the release build also
# installs the two sanitizer builds beside it.
if(TEMPER_SANITIZER)
  set(build ${TEMPER_SANITIZER})
else()
  set(build release)
endif()
set(home lib/temper)

function(temper_interface name)
  add_library(temper_${name}_interface INTERFACE)
  target_link_libraries(temper_${name}_interface INTERFACE ${ARGN})
  temper_export(temper_${name}_interface ${name})
endfunction()

temper_interface(flags)
target_compile_features(temper_flags_interface INTERFACE cxx_std_20)
target_compile_definitions(temper_flags_interface INTERFACE ${TEMPER_DEFINITIONS})
target_compile_options(temper_flags_interface INTERFACE -fPIC ${TEMPER_SANITIZE})
target_link_options(temper_flags_interface INTERFACE ${TEMPER_SANITIZE})
if(TEMPER_SANITIZER)
  # A frame's folders say whose code it is, so those above the project must not show.
  target_compile_options(temper_flags_interface INTERFACE ${TEMPER_COUNTERS}
                         -ffile-prefix-map=$<TARGET_PROPERTY:SOURCE_DIR>/=)
endif()
target_include_directories(temper_flags_interface SYSTEM INTERFACE
                           $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<INSTALL_INTERFACE:include/temper>)
temper_interface(inference Temper::flags temper_kernels)
temper_interface(temper Temper::inference temper_train)
temper_interface(testing Temper::temper temper_repro)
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

function(temper_install_link target folder name)
  set(link ${PROJECT_BINARY_DIR}/links/${folder})
  file(MAKE_DIRECTORY ${link})
  file(CREATE_LINK ${target} ${link}/${name} SYMBOLIC)
  install(FILES ${link}/${name} DESTINATION ${folder})
endfunction()

get_property(libraries GLOBAL PROPERTY TEMPER_LIBRARIES)
list(REMOVE_ITEM libraries temper_gtest)
if(TEMPER_SANITIZER)
  list(REMOVE_ITEM libraries temper_triage temper_campaign)
endif()
get_target_property(programs temper_runtime TEMPER_PROGRAMS)
set_target_properties(temper_runtime PROPERTIES EXPORT_PROPERTIES TEMPER_PROGRAMS)
# One search path serves the build and the installation. To leave room for another, CMake would pad
# it with empty entries, each of which the loader takes for the current folder.
set(search_path $ORIGIN/lib $ORIGIN/../../lib ${TEMPER_CUDA_LIBRARIES})
set_target_properties(${programs} PROPERTIES INSTALL_RPATH "${search_path}"
                      INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS ${libraries} EXPORT libraries
        ARCHIVE DESTINATION ${home}/${build}/lib OBJECTS DESTINATION ${home}/${build}/lib)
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

# The installed command's project is the folder in which it runs.
file(WRITE ${PROJECT_BINARY_DIR}/project .)
install(FILES ${PROJECT_BINARY_DIR}/project repro/worker/programs/replay_module.map DESTINATION ${home})
install(DIRECTORY runtime kernels sanitizers repro DESTINATION include/temper
        FILES_MATCHING PATTERN *.h REGEX "/(cases|planted|programs|gtest)$" EXCLUDE)
install(DIRECTORY docs examples DESTINATION share/temper)
install(FILES README.md CHANGELOG.md environment.yml DESTINATION share/temper)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(TemperConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/TemperConfig.cmake cmake/dependencies.cmake cmake/harness.cmake
              cmake/module_scanning.cmake ${PROJECT_BINARY_DIR}/TemperConfigVersion.cmake DESTINATION lib/cmake/Temper)

foreach(sanitizer asan tsan)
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
