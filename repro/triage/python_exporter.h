#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "repro/case/case.h"

// Writes a case as a script for the Python package, for `temper export`.
namespace temper {

struct PythonScript {
  std::string text;
  // The case's keys that Python has no way to set, such as "schedule".
  std::vector<std::string> left_out;
};

// Returns case_steps.py, followed by the case's models and steps. Every text of the case stands in
// a string literal. Fails with InvalidArgument if Python has no counterpart of some step.
absl::StatusOr<PythonScript> PythonScriptFor(const Case& c);

// The text of case_steps.py. The build defines this.
std::string_view CaseStepDefinitions();

}  // namespace temper
