# find_package(TemperC) gives Temper::c, the shared library with the C API. Any compiler can use it.
if(NOT TARGET Temper::c)
  get_filename_component(temper_c_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(Temper::c SHARED IMPORTED)
  set_target_properties(Temper::c PROPERTIES
    IMPORTED_LOCATION "${temper_c_prefix}/lib/libtemper.so.0" IMPORTED_SONAME libtemper.so.0
    INTERFACE_INCLUDE_DIRECTORIES "${temper_c_prefix}/include")
  unset(temper_c_prefix)
endif()
