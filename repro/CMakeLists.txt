temper_target(temper_case_onnx SOURCES case/onnx/*.cc PCH protobuf
              LINK temper_onnx temper_kernel_testing)
# The reader is the one part of the harness that is itself fuzzed.
temper_target(temper_case SOURCES case/*.cc EXCLUDE "_reader\\.cc$"
              LINK temper_case_onnx temper_train temper_kernel_testing
              temper_sanitizers tomlplusplus::tomlplusplus absl::crc32c)
temper_target(temper_case_reader SOURCES case/*_reader.cc PCH kernels LINK temper_case
              OPTIONS ${TEMPER_EDGE_COVERAGE})

temper_target(temper_repro SOURCES launch/*.cc oracles/*.cc oracles/*/*.cc run/*.cc run/*/*.cc
              LINK temper_case_reader temper_cluster temper_data temper_serve
                   nlohmann_json::nlohmann_json ZLIB::ZLIB absl::log_globals)
temper_target(temper_worker SOURCES worker/*.cc LINK temper_repro CLI11::CLI11)
# The rest of the harness is compiled without UBSan, but a probe must be able to trigger it.
set_source_files_properties(worker/probes.cc PROPERTIES COMPILE_OPTIONS "${TEMPER_SANITIZE}")
# Triage runs no case itself. It starts the replay programs of the builds.
if(TEMPER_HAS_COMMAND)
  temper_target(temper_triage SOURCES triage/*.cc triage/*/*.cc explore/*.cc PCH json
                LINK temper_worker temper_logs ZLIB::ZLIB)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS triage/case_steps.py)
  file(READ triage/case_steps.py case_steps)
  file(CONFIGURE OUTPUT case_steps.cc @ONLY CONTENT [[
#include "repro/triage/python_exporter.h"
std::string_view temper::CaseStepDefinitions() { return R"python(@case_steps@)python"; }
]])
  target_sources(temper_triage PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/case_steps.cc)
  # See explore/program_runner.cc.
  file(CONFIGURE OUTPUT preload_bytes.cc CONTENT [[asm(R"(
    .section .rodata
    .globl temper_preload_begin, temper_preload_end
    temper_preload_begin: .incbin "@PROJECT_BINARY_DIR@/libtemper_preload.so"
    temper_preload_end: .previous)");
]] @ONLY)
  target_sources(temper_triage PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/preload_bytes.cc)
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/preload_bytes.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                              OBJECT_DEPENDS ${PROJECT_BINARY_DIR}/libtemper_preload.so)
  add_dependencies(temper_triage temper_preload)
endif()
temper_program(temper_replay SOURCES worker/programs/replay.cc worker/programs/report_hooks.cc
               LINK temper_worker)
temper_program(temper_probe SOURCES worker/programs/probe.cc worker/programs/report_hooks.cc
               LINK temper_worker)

# For cases that get the runtime through dlopen.
temper_program(temper_replay_module SOURCES worker/programs/replay_module.cc LINK temper_worker)
target_link_options(main_temper_replay_module INTERFACE
  $<BUILD_INTERFACE:LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/worker/programs/replay_module.map>
  $<INSTALL_INTERFACE:LINKER:--version-script=$<INSTALL_PREFIX>/lib/temper/replay_module.map>)
temper_program(temper_host SOURCES worker/programs/host.cc PCH base LINK ${CMAKE_DL_LIBS})
target_sources(main_temper_host INTERFACE $<TARGET_OBJECTS:Temper::temper_sanitizer_options>)
add_dependencies(temper_replay temper_host temper_replay_module)

# The independent evaluator. It is optional, is not installed, and has no sanitizer, since ONNX
# Runtime's own faults are no findings. Whatever runs cases looks for it in its own folder.
if(PROJECT_IS_TOP_LEVEL)
  find_package(onnxruntime 1.23 QUIET)
endif()
if(PROJECT_IS_TOP_LEVEL AND onnxruntime_FOUND)
  add_executable(temper_evaluator worker/programs/evaluator.cc)
  set_target_properties(temper_evaluator PROPERTIES COMPILE_OPTIONS "-Wall;-Wextra" LINK_OPTIONS ""
                        LINK_LIBRARIES onnxruntime::onnxruntime)
  add_dependencies(temper_repro temper_evaluator)
endif()
