# Each source file under ops/, except a *_body.cc, defines one registration function that is named
# after it: ops/conv/conv_onednn.cc defines RegisterConvOnednn. This writes a function that calls
# them all in the order of their paths. Of two kernels for one operator, the later is tried first.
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
file(GLOB generator_files CONFIGURE_DEPENDS ops/*/*_gen.cc)
file(GLOB bodies CONFIGURE_DEPENDS backends/gpu/*_body.cc ops/*/*_body.cc)
file(GLOB vendor_files CONFIGURE_DEPENDS ops/*/*_cudnn.cc ops/*/*_cublas.cc)
list(REMOVE_ITEM op_files ${generator_files} ${bodies} ${vendor_files})
if(NOT TEMPER_HAS_CUDA)
  set(vendor_files "")
endif()
# NVIDIA's kernels come last, so that they are tried before our own.
temper_registration(RegisterOperators kernels/builtin.h Registry FILES ${op_files} ${vendor_files})
temper_registration(RegisterGenerators kernels/testing/generator.h Generators FILES ${generator_files})

temper_target(temper_kernels
  SOURCES *.cc common/*.cc backends/onednn/*.cc backends/highway/*.cc backends/gpu/*.cc fusions/*.cc
          ${op_files} ops/*/*_body.cc ${CMAKE_CURRENT_BINARY_DIR}/RegisterOperators.cc
  PCH kernels LINK temper_autodiff temper_onnx DNNL::dnnl hwy::hwy
  OPTIONS ${TEMPER_EDGE_COVERAGE} ${TEMPER_KERNEL_OPTIONS})

if(TEMPER_HAS_CUDA)
  temper_cuda_module(temper_cuda ${bodies} ${PROJECT_SOURCE_DIR}/runtime/train/update_body.cc)
  temper_target(temper_cuda_host SOURCES backends/cuda/*.cc ${vendor_files}
                EXCLUDE without_toolkit PCH cuda LINK temper_kernels ${CMAKE_DL_LIBS} OPTIONS ${TEMPER_EDGE_COVERAGE})
  add_dependencies(temper_cuda_host temper_cuda)
  target_link_libraries(temper_kernels PUBLIC temper_cuda_host)
else()
  target_sources(temper_kernels PRIVATE backends/cuda/without_toolkit.cc)
endif()

temper_target(temper_kernel_testing
  SOURCES testing/*.cc ${generator_files} ${CMAKE_CURRENT_BINARY_DIR}/RegisterGenerators.cc
  LINK temper_kernels)
# A project's own definitions take the place of these two, so each must be an object by itself.
set_source_files_properties(testing/no_custom_generators.cc testing/no_custom_kernels.cc PROPERTIES
                            SKIP_UNITY_BUILD_INCLUSION ON)
