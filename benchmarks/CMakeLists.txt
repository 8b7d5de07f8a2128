find_package(benchmark REQUIRED)
temper_target(overhead_benchmark EXECUTABLE SOURCES overhead_benchmark.cc
              LINK temper_repro benchmark::benchmark)
target_compile_definitions(overhead_benchmark PRIVATE TEMPER_ONNX_TEST_DATA="${TEMPER_ONNX_TEST_DATA}")
if(TEMPER_SANITIZER)
  set_target_properties(overhead_benchmark PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
endif()
foreach(name cnn engine memory models pretrained shapes training)
  temper_target(${name}_benchmark EXECUTABLE SOURCES ${name}_benchmark.cc LINK temper_peer benchmark::benchmark)
endforeach()
temper_target(operators_benchmark EXECUTABLE SOURCES operators_benchmark.cc
              LINK temper_peer temper_generator benchmark::benchmark)
temper_target(gpu_benchmark EXECUTABLE SOURCES gpu_benchmark.cc LINK temper_repro)
