find_package(benchmark REQUIRED)
temper_target(cnn_benchmark EXECUTABLE SOURCES cnn_benchmark.cc LINK temper_peer benchmark::benchmark)
