#pragma once

#include <string>
#include <vector>

#include "kernels/testing/generator.h"
#include "runtime/op/registry.h"

// What a project's registry has beyond Temper's own.
namespace temper {

// As in "Conv/pointwise".
std::string FullName(const KernelDef& kernel);

// The pointers are into `registry`.
std::vector<const KernelDef*> CustomKernels(const Registry& registry);

// The sorted names of those kernels, of the gradient rules ("OPERATOR/gradient") and of the fusions
// ("fusion/NAME").
std::vector<std::string> CustomNames(const Registry& registry);

// The error names each addition that can never be checked, such as a kernel of a misspelt operator.
absl::Status CheckCustomAdditions(const Registry& registry, const Generators& generators);

}  // namespace temper
