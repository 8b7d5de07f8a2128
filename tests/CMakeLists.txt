find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB onnx_data ${CMAKE_PREFIX_PATH}/lib/python3*/site-packages/onnx/backend/test/data
                    $ENV{CMAKE_PREFIX_PATH}/lib/python3*/site-packages/onnx/backend/test/data)
find_path(TEMPER_ONNX_TEST_DATA light/light_resnet50.onnx PATHS ${onnx_data} REQUIRED
          DOC "The onnx Python package's backend/test/data")

# Optimizing a test takes longer than running it.
temper_pch(gtest HEADERS <gmock/gmock.h> ${TEMPER_HARNESS_HEADERS} LINK GTest::gmock OPTIONS -O0)
target_compile_definitions(pch_gtest PUBLIC TEMPER_ONNX_TEST_DATA="${TEMPER_ONNX_TEST_DATA}")
temper_target(temper_test_support SOURCES support/*.cc PCH gtest LINK temper_generator temper_gtest)

# These suites have a short test for each operator, which takes less time than starting a process
# under a sanitizer. So a full run, which is `ctest -C Batches -LE batched`, takes them in batches.
set(batched_suites Operator.*:GradientOf.*:ExpandedFunction.*)
if(TARGET temper_evaluator)
  string(APPEND batched_suites :EvaluatedOperator.*)
endif()
set(discovery DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES PROPERTIES TIMEOUT 600)

function(temper_tests name)
  temper_target(${name} EXECUTABLE PCH gtest ${ARGN} temper_test_support GTest::gtest_main)
  gtest_discover_tests(${name} TEST_FILTER -${batched_suites} ${discovery})
endfunction()

temper_tests(temper_tests SOURCES runtime/*.cc kernels/*.cc sanitizers/*.cc repro/*.cc fuzz/*.cc
             LINK temper_logs)
add_dependencies(temper_tests temper_replay)
gtest_discover_tests(temper_tests TEST_FILTER ${batched_suites} ${discovery} LABELS batched)
foreach(batch RANGE 3)
  add_test(NAME EachOperator.Batch${batch} CONFIGURATIONS Batches
           COMMAND temper_tests --gtest_filter=${batched_suites} --gtest_brief=1)
  # CTest cannot count a skip within a batch, so a batch must have none.
  set_tests_properties(EachOperator.Batch${batch} PROPERTIES TIMEOUT 1200 COST 100
                       ENVIRONMENT "GTEST_TOTAL_SHARDS=4;GTEST_SHARD_INDEX=${batch}"
                       FAIL_REGULAR_EXPRESSION "SKIPPED;PASSED  \\] 0 tests")
endforeach()
# This file shows that the public headers suffice, so it must see no others.
set_source_files_properties(runtime/docs_programs_test.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                            SKIP_UNITY_BUILD_INCLUSION ON)

add_test(NAME KnownBugs.AreCurrent
         COMMAND temper_replay --known-bugs ${PROJECT_SOURCE_DIR}/repro/known_bugs.toml)
temper_add_case_tests(${PROJECT_SOURCE_DIR}/repro temper_replay "${TEMPER_SANITIZER}" "")

# The commands that run models in their own process are also tested under ASan.
if(TEMPER_SANITIZER STREQUAL "asan")
  file(GLOB command_tests CONFIGURE_DEPENDS cli/run_*.cc cli/bench_*.cc cli/train*.cc)
  target_sources(temper_tests PRIVATE ${command_tests})
  add_dependencies(temper_tests temper)
  add_test(NAME PublicApi.IsUsedByTheHarness
           COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/public_api.py ${PROJECT_BINARY_DIR})
endif()

# Each file of tests/bindings is one test. Its fuzz targets check the bindings under ASan.
if(TEMPER_BINDINGS_TOOLS AND NOT TEMPER_SANITIZER)
  file(GLOB binding_tests CONFIGURE_DEPENDS bindings/test_*.py)
  foreach(file IN LISTS binding_tests)
    cmake_path(GET file STEM name)
    string(REGEX REPLACE "^test_" "Bindings." name ${name})
    add_test(NAME ${name} COMMAND python3 -B -m pytest -p no:cacheprovider -q -rs ${file})
    # pytest exits with 5 if a file skips itself.
    set_tests_properties(${name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 5 ENVIRONMENT
                         PYTHONPATH=${PROJECT_BINARY_DIR}/python:${TEMPER_BINDINGS_PACKAGES})
  endforeach()
endif()

# ONNX Runtime leaks under LSan, and the other commands drive the sanitizer builds from outside.
if(NOT TEMPER_SANITIZER)
  find_package(onnxruntime REQUIRED)
  temper_target(temper_peer SOURCES support/peer/*.cc LINK temper_repro onnxruntime::onnxruntime)
  set_source_files_properties(support/peer/cnns.cc PROPERTIES
                              COMPILE_DEFINITIONS TEMPER_ONNX_TEST_DATA="${TEMPER_ONNX_TEST_DATA}")
  temper_tests(temper_peer_tests SOURCES runtime/peer/*.cc LINK temper_peer)
  temper_tests(temper_cli_tests SOURCES cli/*.cc repro/triage/*.cc fuzz/campaign/*.cc LINK temper_campaign)
  foreach(program flaky primitives)  # For `temper explore`.
    add_executable(${program} support/programs/${program}.cc)
    set_target_properties(${program} PROPERTIES LINK_LIBRARIES "")
    target_compile_options(${program} PRIVATE -O1 -gline-tables-only)
  endforeach()
  add_dependencies(temper_cli_tests temper temper_tests flaky primitives)
  temper_target(pad_case EXECUTABLE SOURCES support/tools/pad_case.cc LINK temper_generator temper_triage)
  temper_target(write_cnn EXECUTABLE SOURCES support/tools/write_cnn.cc LINK temper_peer)
  temper_target(fashion_mnist EXECUTABLE SOURCES support/tools/fashion_mnist.cc PCH json LINK temper_peer)
  temper_target(operator_table EXECUTABLE SOURCES support/tools/operator_table.cc LINK temper_kernels)
  # For the warnings and clang-tidy. The scenarios build it as a project of its own.
  temper_target(example_sources OBJECT SOURCES ../examples/*/*.cc LINK temper_kernel_testing)
  temper_target(threaded_project_sources OBJECT SOURCES support/threaded_project/*.cc PCH gtest
                LINK temper_kernel_testing OPTIONS -Wno-source-uses-openmp -Wno-unknown-pragmas)
  if(TEMPER_HAS_CUDA)
    add_test(NAME OperatorTable.IsCurrent
             COMMAND sh -c [["$0" | diff "$1" -]] $<TARGET_FILE:operator_table> ${PROJECT_SOURCE_DIR}/docs/operators.md)
  endif()
endif()
