#pragma once

#include "repro/case/case.h"
#include "runtime/op/registry.h"

// Checks that the build and the machine have what a fuzzer needs.
namespace temper {

// Returns an error if a project's kernel can never be checked, or if `uses_cuda` is set and no GPU
// can be opened. A clean run would then be misleading.
absl::Status CheckFuzzingSetUp(bool uses_cuda);

// Whether a case that claims to be valid has an operator of another domain that `registry` lacks.
bool NeedsAnotherProject(const Case& c, const Registry& registry);

}  // namespace temper
