temper_target(temper_generator SOURCES generator/*.cc LINK temper_repro)

if(TEMPER_SANITIZER)
  file(GLOB targets CONFIGURE_DEPENDS targets/*.cc)
  add_custom_target(fuzz_targets)
  add_dependencies(fuzz_targets temper_replay)  # Some cases run in a process of their own.
  foreach(source IN LISTS targets)
    cmake_path(GET source STEM target)
    temper_target(fuzz_${target} EXECUTABLE SOURCES ${source} LINK temper_generator)
    target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzz_targets fuzz_${target})
  endforeach()
endif()

temper_target(temper_campaign SOURCES campaign/*.cc LINK temper_generator absl::crc32c)
