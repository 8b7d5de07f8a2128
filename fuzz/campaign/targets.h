#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "repro/launch/binding_targets.h"

// The fuzz targets that a campaign runs. Each has a source file in fuzz/targets/.
namespace temper {

// The targets whose inputs are raw bytes come first. RunsCases depends on that, and a campaign
// starts the targets in this order.
inline constexpr std::array<std::string_view, 13> kFuzzTargets = {
    "model",  "tensor_file", "checkpoint", "case",      "log",      "request", "table",
    "memory", "cluster",     "teardown",   "threading", "training", "graph"};

// Those and the targets of the bindings, which a campaign runs only if they are named.
inline constexpr auto kAllFuzzTargets = [] {
  std::array<std::string_view, kFuzzTargets.size() + kBindingTargets.size()> all;
  std::ranges::copy(kBindingTargets, std::ranges::copy(kFuzzTargets, all.begin()).out);
  return all;
}();

// Whether the target's inputs are cases that it runs, rather than bytes that only it can read.
inline bool RunsCases(std::string_view target) {
  return !IsBindingTarget(target) &&
         std::ranges::find(kFuzzTargets, target) >= std::ranges::find(kFuzzTargets, "memory");
}

// The shares of a target that runs cases, in each build.
struct TargetShares {
  std::string_view target;
  int asan, tsan, fast;
};

// Most bugs in teardown and memory show only under ASan, and races only under TSan.
// ci/defects/hunting.py reads these rows, to split a hunt as a campaign splits its time.
inline constexpr std::array kTargetShares = {
    TargetShares{.target = "cluster", .asan = 10, .tsan = 8, .fast = 4},
    TargetShares{.target = "graph", .asan = 40, .tsan = 8, .fast = 40},
    TargetShares{.target = "memory", .asan = 19, .tsan = 8, .fast = 9},
    TargetShares{.target = "teardown", .asan = 19, .tsan = 18, .fast = 9},
    TargetShares{.target = "threading", .asan = 19, .tsan = 18, .fast = 9},
    TargetShares{.target = "training", .asan = 14, .tsan = 8, .fast = 14}};

// A fuzzer's relative share of a campaign's time, before new coverage adjusts it. The byte-level
// targets get little, because their parsers are small and quickly covered.
inline int ShareOf(std::string_view target, std::string_view sanitizer) {
  // A script for Python takes a process of its own, and so far more time than any other input.
  if (IsBindingTarget(target)) return target == "python" ? 40 : 14;
  const auto* const shares = std::ranges::find(kTargetShares, target, &TargetShares::target);
  if (shares == kTargetShares.end()) return target == "model" ? 2 : 1;
  if (sanitizer == "tsan") return shares->tsan;
  return sanitizer == "asan" ? shares->asan : shares->fast;
}

}  // namespace temper
