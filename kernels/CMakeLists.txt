# Each source file under ops/ defines one registration function, named after the file:
# ops/conv/conv_onednn.cc defines RegisterConvOnednn. This writes a function that calls them all.
function(temper_registration function header table)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "FILES")
  foreach(file IN LISTS arg_FILES)
    cmake_path(GET file STEM stem)
    string(REPLACE "_" ";" words ${stem})
    set(name Register)
    foreach(word IN LISTS words)
      string(SUBSTRING ${word} 0 1 initial)
      string(SUBSTRING ${word} 1 -1 rest)
      string(TOUPPER ${initial} initial)
      string(APPEND name ${initial}${rest})
    endforeach()
    string(APPEND declarations "void ${name}(${table}&);\n")
    string(APPEND calls "  ${name}(table);\n")
  endforeach()
  file(CONFIGURE OUTPUT ${function}.cc CONTENT
    "#include \"${header}\"\nnamespace temper {\n${declarations}void ${function}(${table}& table) {\n${calls}}\n}\n")
endfunction()

file(GLOB op_files CONFIGURE_DEPENDS ops/*/*.cc)
set(generator_files ${op_files})
list(FILTER op_files EXCLUDE REGEX "_gen\\.cc$")
list(FILTER generator_files INCLUDE REGEX "_gen\\.cc$")
temper_registration(RegisterOperators kernels/builtin.h Registry FILES ${op_files})
temper_registration(RegisterGenerators kernels/testing/generator.h Generators FILES ${generator_files})

temper_target(temper_kernels
  SOURCES *.cc common/*.cc onednn/*.cc fusions/*.cc ${op_files}
          ${CMAKE_CURRENT_BINARY_DIR}/RegisterOperators.cc
  LINK temper_runtime DNNL::dnnl
  OPTIONS ${TEMPER_EDGE_COVERAGE})

temper_target(temper_kernel_testing
  SOURCES testing/*.cc ${generator_files} ${CMAKE_CURRENT_BINARY_DIR}/RegisterGenerators.cc
  LINK temper_kernels)
