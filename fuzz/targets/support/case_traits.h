#pragma once

#include <set>
#include <string>
#include <vector>

#include "repro/case/case.h"

// A rough measure of whether a case resembles one that is known to crash.
namespace temper {

// The features that set a case apart from others: its operators, attributes, actions, faults and
// settings, as in {"Conv", "Conv.pads", "fault:allocation", "threads"}. Findings store these words.
using Traits = std::set<std::string>;

Traits TraitsOf(const Case& c);

// A trigger is the set of traits of a minimized failing case. Returns whether `traits` include all
// those of at least one of `triggers`.
bool HasTrigger(const Traits& traits, const std::vector<Traits>& triggers);

}  // namespace temper
