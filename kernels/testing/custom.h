#pragma once

#include <memory>

#include "kernels/testing/generator.h"
#include "runtime/op/registry.h"

// How a project puts its own kernels and operators under the harness. See docs/custom-kernels.md.
namespace temper {

// A project defines these in the SOURCES of temper_add_harness. The linker then leaves out Temper's
// definitions, which add nothing. The second is needed only for a new operator.
//
// Each is given a table that already has Temper's entries, and must not keep a reference to it. The
// harness may call them several times in one process, and they must add the same entries each time.
// Names must stay valid until the process ends, as string literals do.
void RegisterCustomKernels(Registry& registry);
void RegisterCustomGenerators(Generators& generators);

// These return a new table with Temper's entries and the project's, which the caller owns. Neither
// fails. About a third of all drawn nodes go to the operators for which the project has a kernel.
std::shared_ptr<Registry> RegistryUnderTest();
Generators GeneratorsUnderTest();

}  // namespace temper
