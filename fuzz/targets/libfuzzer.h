#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "sanitizers/finding.h"

// What every fuzz target shares.
namespace temper {

inline std::string_view InputText(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

// Ends the process in the way that makes libFuzzer save the input.
[[noreturn]] inline void Fail(const Finding& finding) {
  Print(finding);
  std::abort();
}

}  // namespace temper

// Puts our defaults in front of the user's flags, which therefore win.
// NOLINTNEXTLINE(misc-definitions-in-headers): each target is one file.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  static std::string max_length = "-max_len=65536";
  static std::vector<char*> arguments(*argv, *argv + *argc + 1);
  arguments.insert(arguments.begin() + 1, max_length.data());
  ++*argc;
  *argv = arguments.data();
  return 0;
}
