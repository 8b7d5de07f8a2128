# The modules of adapters.h. They take all their libraries from TEMPER_ADAPTER_TOOLS, Abseil too, so
# that each library has one copy when they are installed.
set(tools ${TEMPER_ADAPTER_TOOLS})
set_property(DIRECTORY PROPERTY LINK_LIBRARIES "")

function(temper_adapter name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  add_library(temper_${name} MODULE ${name}.cc ${arg_SOURCES})
  list(APPEND arg_LINK absl_status absl_statusor absl_status_builder absl_strings absl_time)
  list(TRANSFORM arg_LINK REPLACE ".+" "${tools}/lib/lib\\0.so")
  set_target_properties(temper_${name} PROPERTIES LINK_LIBRARIES "${arg_LINK}" CXX_VISIBILITY_PRESET hidden
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/adapters
                        BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN;${tools}/lib")
  target_include_directories(temper_${name} SYSTEM PRIVATE ${tools}/include ${CMAKE_CURRENT_BINARY_DIR})
  # The libraries do the work, and their headers are slow to optimize.
  target_compile_options(temper_${name} PRIVATE -O1)
  target_link_options(temper_${name} PRIVATE LINKER:--no-undefined)
  add_dependencies(temper temper_${name})
  install(TARGETS temper_${name} RUNTIME_DEPENDENCY_SET adapters DESTINATION lib/temper/release/bin/adapters)
endfunction()

add_custom_command(OUTPUT network.pb.cc network.pb.h network.grpc.pb.cc network.grpc.pb.h
  COMMAND ${tools}/bin/protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. --grpc_out=.
          --plugin=protoc-gen-grpc=${tools}/bin/grpc_cpp_plugin network.proto
  DEPENDS network.proto VERBATIM)
set_source_files_properties(network.pb.cc network.grpc.pb.cc PROPERTIES COMPILE_OPTIONS "-w;-O0")

temper_adapter(http)
temper_adapter(grpc SOURCES network.pb.cc network.grpc.pb.cc
               LINK grpc++ grpc gpr protobuf crypto absl_synchronization absl_cord absl_hash absl_city
                    absl_raw_hash_set absl_log_internal_message absl_log_internal_check_op
                    absl_log_internal_nullguard absl_cordz_info absl_cordz_functions)
temper_adapter(tables LINK arrow parquet archive)
install(RUNTIME_DEPENDENCY_SET adapters DESTINATION lib/temper/release/bin/adapters
        POST_EXCLUDE_REGEXES "^(/usr)?/lib")
