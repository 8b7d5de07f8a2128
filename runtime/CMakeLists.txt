temper_target(temper_runtime SOURCES */*.cc EXCLUDE "/runtime/(autodiff|formats|onnx|train|data|cluster|serve)/[^/]*$"
              PCH base LINK absl::absl_log OPTIONS ${TEMPER_EDGE_COVERAGE})
temper_target(temper_autodiff SOURCES autodiff/*.cc PCH kernels LINK temper_runtime
              OPTIONS ${TEMPER_EDGE_COVERAGE})
temper_target(temper_formats SOURCES formats/idx.cc formats/npy.cc PCH base LINK temper_runtime
              OPTIONS ${TEMPER_PARSER_COVERAGE})
# These formats need libraries that a program which only runs models should not have to link.
temper_target(temper_training_formats SOURCES formats/gzip.cc formats/safetensors.cc PCH base
              LINK temper_runtime nlohmann_json::nlohmann_json ZLIB::ZLIB
              OPTIONS ${TEMPER_EDGE_COVERAGE})
temper_target(temper_onnx SOURCES onnx/*.cc PCH protobuf LINK temper_formats
              OPTIONS ${TEMPER_PARSER_COVERAGE})
temper_target(temper_train SOURCES train/*.cc PCH kernels
              LINK temper_autodiff temper_onnx temper_training_formats absl::crc32c
              OPTIONS ${TEMPER_EDGE_COVERAGE})
temper_target(temper_data SOURCES data/*.cc PCH kernels LINK temper_train OPTIONS ${TEMPER_EDGE_COVERAGE})
temper_target(temper_cluster SOURCES cluster/*.cc PCH kernels LINK temper_train OPTIONS ${TEMPER_EDGE_COVERAGE})
temper_target(temper_serve SOURCES serve/*.cc PCH kernels LINK temper_runtime nlohmann_json::nlohmann_json
              OPTIONS ${TEMPER_EDGE_COVERAGE})
# Under ASan, absl::Cord's inline code poisons bytes that the prebuilt Abseil goes on to use.
if(TEMPER_SANITIZER STREQUAL "asan")
  set_source_files_properties(base/status.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS
                              "-fno-sanitize=address;-Wno-unused-command-line-argument")
endif()
