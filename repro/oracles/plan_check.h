#pragma once

#include <optional>

#include "runtime/plan/plan.h"
#include "sanitizers/reports/finding.h"

namespace temper {

// Verifies the strands and memory of a plan of any length, with none of the planner's reasoning:
// every value is written before it is read, and whatever shares bytes is used strictly in turn, in
// every order that the strands allow.
std::optional<Finding> CheckPlan(const Plan& plan);

// For the launches of such a plan. They would crash somewhere, and hide the cause.
inline absl::Status RefuseBadPlan() { return absl::InternalError("the plan is bad"); }

// The largest sum of intermediate values and scratch memory that are live at one step, if values
// that share storage count once. No arena can be smaller.
size_t LowerBoundBytes(const Plan& plan);

}  // namespace temper
