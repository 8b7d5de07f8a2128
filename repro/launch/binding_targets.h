#pragma once

#include <algorithm>
#include <array>
#include <string_view>

// The fuzz targets in fuzz/targets/bindings/. Only the ASan build can have them, and only after
// `make bindings`. Their inputs are no cases, but have a step on each line.
namespace temper {

inline constexpr std::array<std::string_view, 2> kBindingTargets = {"c_api", "python"};

inline bool IsBindingTarget(std::string_view target) {
  return std::ranges::count(kBindingTargets, target) > 0;
}

inline constexpr std::string_view kHowToBuildBindingTargets =
    "the bindings are fuzzed only under ASan, in a checkout after `make bindings`";

}  // namespace temper
