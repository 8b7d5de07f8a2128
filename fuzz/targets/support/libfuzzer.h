#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "sanitizers/reports/finding.h"

// Helpers for libFuzzer's entry points, which every fuzz target uses.
namespace temper {

inline std::string_view InputText(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

// Ends the process in the way that makes libFuzzer save the input.
[[noreturn]] inline void Fail(const Finding& finding) {
  Print(finding);
  std::abort();
}

// Inserts `flags` and a limit on the input's length before the user's flags, which therefore
// override them. LLVMFuzzerInitialize calls this once, and returns its result.
inline int SetDefaultFlags(int* argc, char*** argv, const std::vector<std::string>& flags = {}) {
  static std::vector<std::string> defaults = flags;
  defaults.emplace_back("-max_len=65536");
  static std::vector<char*> arguments(*argv, *argv + *argc + 1);
  for (std::string& flag : defaults) arguments.insert(arguments.begin() + 1, flag.data());
  *argc += static_cast<int>(defaults.size());
  *argv = arguments.data();
  return 0;
}

}  // namespace temper
