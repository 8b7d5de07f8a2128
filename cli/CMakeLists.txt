set(command SOURCES *.cc PCH json LINK temper_campaign CLI11::CLI11 indicators::indicators)
if(TEMPER_SANITIZER)
  # This copy is neither installed nor linked with users' kernels.
  temper_target(temper EXECUTABLE ${command})
else()
  temper_program(temper ${command})
endif()
set_source_files_properties(command_line.cc doctor.cc PROPERTIES
                            COMPILE_DEFINITIONS TEMPER_VERSION="${PROJECT_VERSION}")
add_dependencies(temper temper_replay)
