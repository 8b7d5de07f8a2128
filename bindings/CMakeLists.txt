# The C library and the Python package. See docs/c.md and docs/python.md.
add_compile_definitions(TEMPER_VERSION="${PROJECT_VERSION}")

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(nanobind CONFIG REQUIRED PATHS ${TEMPER_BINDINGS_PACKAGES}/nanobind/cmake NO_DEFAULT_PATH)
nanobind_build_library(nanobind-static AS_SYSINCLUDE)
# Only DLPack's header is linked in, so that no other header of those tools hides the toolchain's.
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/include)
file(CREATE_LINK ${TEMPER_BINDINGS_TOOLS}/include/dlpack ${CMAKE_CURRENT_BINARY_DIR}/include/dlpack SYMBOLIC)
target_include_directories(nanobind-static SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/include)
# Debian's pyconfig.h includes a file from the system's folder, which our toolchain does not search.
cmake_path(GET Python_INCLUDE_DIRS PARENT_PATH system_headers)
target_compile_options(nanobind-static PUBLIC -idirafter${system_headers} PRIVATE -w)

temper_pch(bindings HEADERS [["runtime/session/session.h"]])
# With a domain, nanobind shares no state with other modules, which have another C++ library.
temper_pch(python HEADERS <nanobind/nanobind.h> [["runtime/session/session.h"]]
           LINK nanobind-static Python::NumPy OPTIONS -fvisibility=hidden -DNB_DOMAIN=temper)
temper_target(temper_bindings SOURCES common/*.cc PCH bindings LINK temper_kernels
              OPTIONS ${TEMPER_EDGE_COVERAGE})
# The objects define operator new, so they must not be left to an archive's lazy linking.
temper_target(temper_c_api OBJECT SOURCES c/*.cc PCH bindings LINK temper_bindings
              OPTIONS ${TEMPER_EDGE_COVERAGE})
temper_target(temper_python SOURCES python/*.cc PCH python LINK temper_bindings temper_train
              OPTIONS ${TEMPER_EDGE_COVERAGE})
# A sanitizer's build links these into the fuzz targets instead.
if(TEMPER_SANITIZER)
  add_subdirectory(${PROJECT_SOURCE_DIR}/fuzz/targets/bindings fuzzers)
  return()
endif()

# Links a shared library that exports only what the file `exports` lists. libgcc's conversions of
# halves are linked in, since the system's libgcc_s may lack them.
function(temper_link_binding target exports)
  target_link_libraries(${target} PRIVATE ${ARGN} gcc)
  target_link_options(${target} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${exports})
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${exports})
endfunction()

# Gives installed binaries their own libraries, in the folder `into`. Further arguments are bundle.py's.
function(temper_install_bundle component into)
  if(TEMPER_HAS_CUDA)
    install(PROGRAMS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/lib/libtemper_cuda.so DESTINATION ${into}
            COMPONENT ${component} EXCLUDE_FROM_ALL)
  endif()
  cmake_path(GET CMAKE_CXX_COMPILER PARENT_PATH compilers)
  list(TRANSFORM TEMPER_CUDA_LIBRARIES PREPEND --search= OUTPUT_VARIABLE search)
  install(CODE "
    execute_process(
      COMMAND [[${Python_EXECUTABLE}]] [[${CMAKE_CURRENT_SOURCE_DIR}/packaging/bundle.py]]
              --toolchain [[${compilers}/..]] --patchelf [[${TEMPER_BINDINGS_TOOLS}/bin/patchelf]]
              --name ${component} --into ${into} ${search} ${ARGN}
      WORKING_DIRECTORY \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\" COMMAND_ERROR_IS_FATAL ANY)"
    COMPONENT ${component} EXCLUDE_FROM_ALL)
endfunction()

add_library(temper_c SHARED ${PROJECT_BINARY_DIR}/empty.cc)
set_target_properties(temper_c PROPERTIES OUTPUT_NAME temper SOVERSION 0)
temper_link_binding(temper_c c/exports.map temper_c_api)
target_link_options(temper_c PRIVATE LINKER:-z,defs)
configure_file(c/temper.pc.in temper.pc @ONLY)
set(in_c COMPONENT c EXCLUDE_FROM_ALL)
install(PROGRAMS $<TARGET_FILE:temper_c> $<TARGET_LINKER_FILE:temper_c> DESTINATION lib ${in_c})
install(FILES c/temper.h DESTINATION include ${in_c})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/temper.pc DESTINATION lib/pkgconfig ${in_c})
install(FILES c/TemperCConfig.cmake DESTINATION lib/cmake/TemperC ${in_c})
# See c/heap_reserve.h.
temper_install_bundle(c lib/temper-c lib/libtemper.so.0
                      --redirect libdnnl posix_memalign temper_reserve_posix_memalign
                      --redirect libdnnl free temper_reserve_free)

# The build's folder python/ holds the package, with links to its sources.
set(package ${PROJECT_BINARY_DIR}/python/temper)
file(MAKE_DIRECTORY ${package})
file(GLOB package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/python
     python/temper/*.py* python/temper/py.typed python/temper_pytest.py)
set(in_wheel COMPONENT wheel EXCLUDE_FROM_ALL)
foreach(file IN LISTS package_files)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/python/${file} ${package}/../${file} SYMBOLIC)
  install(FILES python/${file} DESTINATION . RENAME ${file} ${in_wheel})
endforeach()
add_library(temper_native MODULE ${PROJECT_BINARY_DIR}/empty.cc)
set_target_properties(temper_native PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .${Python_SOABI}.so
                      LIBRARY_OUTPUT_DIRECTORY ${package}
                      BUILD_RPATH "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/lib;${TEMPER_CUDA_LIBRARIES}")
temper_link_binding(temper_native python/exports.map temper_python)
target_link_options(temper_native PRIVATE LINKER:-u,PyInit__native)
add_custom_target(bindings DEPENDS temper_c temper_native)

# The wheel's command lies as in a build, since it looks for other programs relative to itself.
temper_link_program(temper_wheel_command temper ${CMAKE_CURRENT_BINARY_DIR}/command gcc)
set_target_properties(temper_wheel_command PROPERTIES EXCLUDE_FROM_ALL ON)
install(PROGRAMS $<TARGET_FILE:temper_native> DESTINATION temper ${in_wheel})
install(PROGRAMS $<TARGET_FILE:temper_wheel_command> DESTINATION temper/_builds/release/bin ${in_wheel})
install(FILES ${PROJECT_BINARY_DIR}/project DESTINATION temper/_builds ${in_wheel})
set(wheel_binaries temper/_native.${Python_SOABI}.so temper/_builds/release/bin/temper)
# Of the adapters, only HTTP's is small enough for a wheel. This copy takes the toolchain's Abseil.
if(TARGET temper_http)
  add_library(temper_wheel_http MODULE EXCLUDE_FROM_ALL $<TARGET_OBJECTS:temper_http>)
  set_target_properties(temper_wheel_http PROPERTIES OUTPUT_NAME temper_http LINKER_LANGUAGE CXX)
  add_dependencies(temper_wheel_command temper_wheel_http)
  install(PROGRAMS $<TARGET_FILE:temper_wheel_http> DESTINATION temper/_builds/release/bin/adapters ${in_wheel})
  list(APPEND wheel_binaries temper/_builds/release/bin/adapters/libtemper_http.so)
endif()
temper_install_bundle(wheel temper/_libraries ${wheel_binaries})
