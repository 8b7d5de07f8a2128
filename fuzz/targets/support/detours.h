#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "repro/case/case.h"

namespace temper {

// What a case uses, beyond what all do: operators, attributes, types, actions, faults and settings.
using Traits = std::set<std::string>;

Traits TraitsOf(const Case& c);

// How a campaign steers a fuzzer around the bugs that it has already filed.
struct Detours {
  static constexpr std::string_view kFile = "detours";

  static Detours Parse(std::string_view text);
  std::string ToString() const;

  bool Avoids(const Case& c) const;

  // An oracle's finding with one of these does not end the process.
  std::set<std::string> signatures;
  // A crash does, so a case with all the traits of one of its minimal cases is not run.
  std::vector<Traits> triggers;
};

bool HasTrigger(const Traits& traits, const std::vector<Traits>& triggers);

}  // namespace temper
