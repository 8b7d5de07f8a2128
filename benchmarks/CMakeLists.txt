find_package(benchmark REQUIRED)
foreach(name cnn engine memory pretrained training)
  temper_target(${name}_benchmark EXECUTABLE SOURCES ${name}_benchmark.cc LINK temper_peer benchmark::benchmark)
endforeach()
