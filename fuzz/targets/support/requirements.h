#pragma once

#include "repro/case/case.h"
#include "runtime/op/registry.h"

// What a fuzzer needs of its build and its machine.
namespace temper {

// The error says why fuzzing would prove nothing: a project's kernel can never be checked, or
// `uses_cuda` is set and no GPU can be opened.
absl::Status CheckFuzzingSetUp(bool uses_cuda);

// Whether a case that claims to be valid has an operator of another domain that `registry` lacks.
bool NeedsAnotherProject(const Case& c, const Registry& registry);

}  // namespace temper
