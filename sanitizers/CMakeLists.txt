temper_target(temper_sanitizers SOURCES *.cc EXCLUDE "/options\\.cc$" LINK temper_runtime)

# Compiled into each program, because the sanitizers' weak defaults would win over an archive's.
add_library(temper_sanitizer_options OBJECT options.cc)
find_program(TEMPER_SYMBOLIZER llvm-symbolizer REQUIRED)
target_compile_definitions(temper_sanitizer_options PRIVATE TEMPER_SYMBOLIZER="${TEMPER_SYMBOLIZER}")
target_sources(temper_sanitizers INTERFACE $<TARGET_OBJECTS:temper_sanitizer_options>)
