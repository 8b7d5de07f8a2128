temper_program(temper SOURCES *.cc PCH json LINK temper_campaign CLI11::CLI11 indicators::indicators)
set_source_files_properties(command_line.cc doctor.cc PROPERTIES
                            COMPILE_DEFINITIONS TEMPER_VERSION="${PROJECT_VERSION}")
add_dependencies(temper temper_replay)
