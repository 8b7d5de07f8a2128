#pragma once

#include <span>
#include <string_view>

#include "repro/run/case_runner.h"

namespace temper {

// Proves that one detector is alive. It does the same small job rightly or with a deliberate bug;
// the second must be caught and the first must not.
struct Probe {
  std::string_view name;
  std::string_view sanitizer;  // The build that it needs.
  std::string_view signature;  // How the signature of the faulty run starts.
  Verdict (*run)(bool faulty);
};

std::span<const Probe> Probes();

}  // namespace temper
