#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace temper {

// The byte-level targets come first, because they get the short slices of time.
inline constexpr std::array<std::string_view, 9> kFuzzTargets = {
    "model",    "tensor_file", "checkpoint", "case", "memory",
    "teardown", "threading",   "training",   "graph"};

// Whether the target's inputs are cases that it runs, rather than raw bytes.
inline bool RunsCases(std::string_view target) {
  return std::ranges::find(kFuzzTargets, target) >= std::ranges::find(kFuzzTargets, "memory");
}

// Of a campaign's time, before coverage has a say. The loaders are small and quick to cover, and
// have one thread.
inline int ShareOf(std::string_view target, std::string_view sanitizer) {
  if (!RunsCases(target)) return 1;
  if (sanitizer == "tsan") return target == "teardown" || target == "threading" ? 5 : 2;
  return target == "graph" ? 12 : 6;
}

}  // namespace temper
