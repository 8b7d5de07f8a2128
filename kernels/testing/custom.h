#pragma once

#include <memory>

#include "kernels/testing/generator.h"
#include "runtime/op/registry.h"

namespace temper {

// A project defines these to put its own kernels under the harness, and the linker then leaves out
// Temper's, which add nothing. Only a new operator needs the second.
void RegisterCustomKernels(Registry& registry);
void RegisterCustomGenerators(Generators& generators);

// Temper's own, and the project's. A good part of all nodes goes to the project's kernels.
std::shared_ptr<Registry> RegistryUnderTest();
Generators GeneratorsUnderTest();

}  // namespace temper
