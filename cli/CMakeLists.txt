# Every command uses nlohmann::json, which each batch would instantiate anew.
set(TEMPER_FILES_PER_BATCH 32)
# A definition for single files would take them out of the batch.
add_compile_definitions(TEMPER_VERSION="${PROJECT_VERSION}")
set(command SOURCES *.cc PCH json LINK temper_campaign CLI11::CLI11 indicators::indicators
            absl::log_globals absl::log_initialize)
if(TEMPER_SANITIZER)
  # This copy is neither installed nor linked with users' kernels.
  temper_target(temper EXECUTABLE ${command})
else()
  temper_program(temper ${command})
endif()
add_dependencies(temper temper_replay)
