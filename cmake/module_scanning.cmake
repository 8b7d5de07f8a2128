# Temper::temper asks for C++20, so CMake would scan the sources of whatever links it for modules.
# That takes a clang-scan-deps, which the toolchain lacks. This turns scanning off in the calling
# project, unless the compiler has its own scanner or the project has made a choice.
block()
  cmake_path(GET CMAKE_CXX_COMPILER PARENT_PATH compiler_folder)
  set(scanner "${CMAKE_CXX_COMPILER_CLANG_SCAN_DEPS}")
  cmake_path(GET scanner PARENT_PATH scanner_folder)
  if(NOT scanner_folder STREQUAL compiler_folder)
    set(CMAKE_CXX_SCAN_FOR_MODULES OFF CACHE BOOL "Whether to scan C++ sources for modules")
    # Targets that exist already took their setting before this.
    get_directory_property(targets BUILDSYSTEM_TARGETS)
    foreach(target IN LISTS targets)
      get_property(is_chosen TARGET ${target} PROPERTY CXX_SCAN_FOR_MODULES SET)
      if(NOT is_chosen)
        set_property(TARGET ${target} PROPERTY CXX_SCAN_FOR_MODULES OFF)
      endif()
    endforeach()
  endif()
endblock()
