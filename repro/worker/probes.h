#pragma once

#include <span>
#include <string_view>

#include "repro/launch/verdict.h"

namespace temper {

// A probe shows `temper doctor` that one detector works. It does a small job either correctly or
// with a deliberate bug. The detector must report the bug, and must stay silent otherwise.
struct Probe {
  std::string_view name;
  std::string_view sanitizer;  // The build that it needs.
  std::string_view signature;  // How the signature of the faulty run starts.
  Verdict (*run)(bool faulty);
};

std::span<const Probe> Probes();

}  // namespace temper
