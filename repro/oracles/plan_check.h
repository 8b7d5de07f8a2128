#pragma once

#include <cstddef>
#include <optional>

#include "runtime/base/status.h"
#include "sanitizers/reports/finding.h"

// The oracle for the memory planner. Call it from KernelObserver::BeforePlan, on any thread.
namespace temper {

struct Plan;  // runtime/plan/plan.h

// Verifies the strands and memory of a plan of any length, and shares no reasoning with the
// planner. In every order that the strands allow, each value must be written before it is read, and
// buffers that share bytes must be used strictly in turn. Returns the first violation, or nothing.
std::optional<Finding> CheckPlan(const Plan& plan);

// The error with which an observer fails the launches of a bad plan. They could otherwise crash
// somewhere else, and hide the cause.
inline absl::Status RefuseBadPlan() { return absl::InternalError("the plan is bad"); }

// Returns the most bytes of intermediate values and scratch memory that are live at one planned
// node, where values that share storage count once. No arena can be smaller.
size_t LowerBoundBytes(const Plan& plan);

}  // namespace temper
