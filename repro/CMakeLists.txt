# The reader is the one part of the harness that is itself fuzzed.
temper_target(temper_case SOURCES case/*.cc LINK temper_onnx temper_kernel_testing
              temper_sanitizers tomlplusplus::tomlplusplus)
file(GLOB readers case/*_reader.cc)
set_source_files_properties(${readers} PROPERTIES COMPILE_OPTIONS "${TEMPER_EDGE_COVERAGE}")

temper_target(temper_repro SOURCES *.cc oracles/*.cc LINK temper_case)
temper_target(temper_replay EXECUTABLE SOURCES programs/replay.cc LINK temper_repro)
temper_target(temper_probe EXECUTABLE SOURCES programs/probe.cc LINK temper_repro)
