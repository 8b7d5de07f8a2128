# Finds the packages that Temper links. environment.yml has their versions. A package is listed after
# its own dependencies.
include(CMakeFindDependencyMacro)
foreach(temper_dependency ZLIB absl CLI11 dnnl hwy indicators magic_enum nlohmann_json inja protobuf ONNX
                          tomlplusplus)
  set(temper_search_mode "")
  if(temper_dependency STREQUAL "protobuf")
    set(temper_search_mode CONFIG)
  endif()
  if(CMAKE_FIND_PACKAGE_NAME STREQUAL "Temper")
    # This follows the caller's QUIET and REQUIRED. On failure it clears Temper_FOUND and returns.
    find_dependency(${temper_dependency} ${temper_search_mode})
  else()
    find_package(${temper_dependency} ${temper_search_mode} REQUIRED)
  endif()
endforeach()
