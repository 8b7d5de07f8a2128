#pragma once

#include <string>
#include <vector>

#include "kernels/testing/generator.h"
#include "runtime/op/registry.h"

// Lists and checks what a project has added to Temper's registry.
namespace temper {

// Returns "OPERATOR/KERNEL", such as "Conv/pointwise".
std::string FullName(const KernelDef& kernel);

// Returns the kernels that BuiltinRegistry() lacks. The pointers are into `registry`.
std::vector<const KernelDef*> CustomKernels(const Registry& registry);

// Returns the sorted names of the added kernels, gradient rules ("OPERATOR/gradient") and fusions
// ("fusion/NAME").
std::vector<std::string> CustomNames(const Registry& registry);

// Returns Unavailable with a line for each addition that can never be checked, such as a kernel for
// a misspelled operator.
absl::Status CheckCustomAdditions(const Registry& registry, const Generators& generators);

}  // namespace temper
