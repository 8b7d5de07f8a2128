#pragma once

#include <algorithm>
#include <array>
#include <string_view>

// The fuzz targets that a campaign runs. Each has a source file in fuzz/targets/.
namespace temper {

// The targets whose inputs are raw bytes come first. RunsCases depends on that, and a campaign
// starts the targets in this order.
inline constexpr std::array<std::string_view, 9> kFuzzTargets = {
    "model",    "tensor_file", "checkpoint", "case", "memory",
    "teardown", "threading",   "training",   "graph"};

// Whether the target's inputs are cases that it runs, rather than raw bytes.
inline bool RunsCases(std::string_view target) {
  return std::ranges::find(kFuzzTargets, target) >= std::ranges::find(kFuzzTargets, "memory");
}

// A fuzzer's relative share of a campaign's time, before new coverage adjusts it. The byte-level
// targets get little, because their parsers are small and quickly covered.
// Most bugs in teardown and memory show only under ASan, and races only under TSan.
inline int ShareOf(std::string_view target, std::string_view sanitizer) {
  if (!RunsCases(target)) return target == "model" ? 2 : 1;
  if (sanitizer == "tsan") return target == "teardown" || target == "threading" ? 18 : 8;
  if (target == "graph") return 40;
  return sanitizer == "asan" ? 18 : 10;
}

}  // namespace temper
