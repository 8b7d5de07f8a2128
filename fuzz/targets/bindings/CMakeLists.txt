# The targets that fuzz the bindings. bindings/CMakeLists.txt adds this folder, so a build without
# the bindings has neither.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Embed)
temper_target(main_fuzz_c_api OBJECT SOURCES c_api.cc LINK temper_binding_steps temper_repro)
temper_link_program(fuzz_c_api fuzz_c_api ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} temper_c_api)
target_link_options(fuzz_c_api PRIVATE -fsanitize=fuzzer LINKER:--wrap=malloc)

temper_target(main_fuzz_python OBJECT SOURCES python.cc LINK temper_binding_steps temper_generator Python::Python)
target_compile_definitions(main_fuzz_python PRIVATE TEMPER_PYTHON="${Python_EXECUTABLE}"
                           TEMPER_PYTHON_SOURCES="${PROJECT_SOURCE_DIR}/bindings/python")
temper_link_program(fuzz_python fuzz_python ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} temper_python)
target_link_options(fuzz_python PRIVATE -fsanitize=fuzzer)

add_custom_target(binding_fuzzers DEPENDS fuzz_c_api fuzz_python temper_replay)
