temper_pch(json HEADERS <nlohmann/json.hpp> LINK nlohmann_json::nlohmann_json)
temper_target(temper EXECUTABLE SOURCES *.cc PCH json LINK temper_campaign CLI11::CLI11)
target_compile_definitions(pch_json PUBLIC TEMPER_VERSION="${PROJECT_VERSION}")
