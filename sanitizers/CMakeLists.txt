temper_target(temper_sanitizers SOURCES reports/*.cc seams/*.cc seams/*/*.cc crash/*.cc
              PCH kernels LINK temper_kernels)
if(TEMPER_HAS_CUDA)
  temper_target(temper_emulation SOURCES seams/simgpu/vendor/*.cc EXCLUDE without_toolkit PCH cuda
                LINK temper_sanitizers)
  target_link_libraries(temper_sanitizers PUBLIC temper_emulation)
else()
  target_sources(temper_sanitizers PRIVATE seams/simgpu/vendor/without_toolkit.cc)
endif()
if(TEMPER_SANITIZER STREQUAL "tsan")
  # TSan is told to ignore the scheduler, so instrumenting it would only cost time.
  file(GLOB scheduler seams/scheduler/*.cc)
  set_source_files_properties(${scheduler} PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread
                              SKIP_PRECOMPILE_HEADERS ON)
endif()

# The options are compiled into each program, because the sanitizers' weak defaults would win over
# definitions in an archive.
temper_target(temper_sanitizer_options OBJECT SOURCES config/*.cc PCH base)
target_sources(temper_sanitizers INTERFACE $<TARGET_OBJECTS:Temper::temper_sanitizer_options>)
temper_link_symbolizer(${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

if(BUILD_TESTING)
  find_package(GTest REQUIRED)
  temper_target(temper_gtest SOURCES gtest/*.cc LINK temper_sanitizers GTest::gtest)
endif()
