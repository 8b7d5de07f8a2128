temper_target(temper_runtime SOURCES */*.cc EXCLUDE "/runtime/onnx/[^/]*$"
              OPTIONS ${TEMPER_EDGE_COVERAGE})
temper_target(temper_onnx SOURCES onnx/*.cc PCH protobuf LINK temper_runtime
              OPTIONS ${TEMPER_PARSER_COVERAGE})
