#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <string_view>

#include "runtime/base/status.h"

namespace temper {

inline constexpr std::array<std::string_view, 2> kSanitizers = {"asan", "tsan"};

// Where the running program stands.
std::filesystem::path ProgramFolder();

// A program of a sanitizer build, which stands beside the running program's own build, as
// build/asan/bin does beside build/release/bin. The error says how to build it.
absl::StatusOr<std::filesystem::path> FindProgram(std::string_view sanitizer,
                                                  std::string_view name);

// The versions of the libraries that decide whether a finding reproduces.
std::string LibraryVersions();

}  // namespace temper
