temper_target(temper_generator SOURCES generator/*/*.cc targets/support/*.cc LINK temper_repro)

if(TEMPER_SANITIZER)
  file(GLOB targets CONFIGURE_DEPENDS targets/*.cc)
  add_custom_target(fuzz_targets)
  add_dependencies(fuzz_targets temper_replay)  # Some cases run in a process of their own.
  foreach(source IN LISTS targets)
    cmake_path(GET source STEM target)
    temper_program(fuzz_${target} SOURCES ${source} LINK temper_generator)
    target_link_options(main_fuzz_${target} INTERFACE -fsanitize=fuzzer)
    if(target MATCHES "^(cluster|graph|memory|teardown|threading|training)$")  # See comparison_hook.cc.
      target_link_options(main_fuzz_${target} INTERFACE LINKER:--wrap=__sanitizer_weak_hook_memcmp)
    endif()
    add_dependencies(fuzz_targets fuzz_${target})
  endforeach()
  target_link_libraries(main_fuzz_log PUBLIC temper_logs)
endif()

# The campaign starts the sanitizer builds' programs, so only a build with the command needs it.
if(TEMPER_HAS_COMMAND)
  # The inputs of the bindings' targets. The command exports them as scripts, and needs no Python for that.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS targets/bindings/python_steps.py)
  file(READ targets/bindings/python_steps.py python_steps)
  file(CONFIGURE OUTPUT python_steps.cc @ONLY CONTENT [[
#include "fuzz/targets/bindings/python_script.h"
std::string_view temper::PythonStepDefinitions() { return R"python(@python_steps@)python"; }
]])
  temper_target(temper_binding_steps SOURCES targets/bindings/steps.cc targets/bindings/python_script.cc
                ${CMAKE_CURRENT_BINARY_DIR}/python_steps.cc LINK temper_kernel_testing)

  # A template comes after those that it includes.
  set(templates "")
  foreach(template page.css page.js finding.html kernel_row.html page.html junit.xml)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/${template})
    file(READ report/${template} text)
    string(APPEND templates "{\"${template}\", R\"template(${text})template\"},\n")
  endforeach()
  file(SHA256 ${CMAKE_CURRENT_SOURCE_DIR}/report/page.js script_hash)
  file(CONFIGURE OUTPUT report_templates.inc @ONLY CONTENT [[
constexpr TemplateFile kTemplateFiles[] = {@templates@};
constexpr std::string_view kScriptSha256 = "@script_hash@";
]])
  # Each batch that uses nlohmann::json instantiates it anew, so all such files share one batch.
  set(TEMPER_FILES_PER_BATCH 32)
  temper_target(temper_campaign SOURCES campaign/*.cc report/*.cc PCH json
                LINK temper_generator temper_binding_steps temper_triage pantor::inja)
  get_source_file_property(json_batch ${CMAKE_CURRENT_SOURCE_DIR}/report/report.cc UNITY_GROUP)
  set_source_files_properties(campaign/record_json.cc PROPERTIES UNITY_GROUP ${json_batch})
  target_include_directories(temper_campaign PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endif()
