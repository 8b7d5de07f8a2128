#pragma once

#include <memory>

#include "kernels/testing/generator.h"
#include "runtime/op/registry.h"

// How a project puts its own kernels and operators under the harness. See docs/custom-kernels.md.
namespace temper {

// A project defines these in a file that it lists under SOURCES of the CMake function
// temper_add_harness. They take the place of Temper's empty definitions. RegisterCustomGenerators
// is needed only for a new operator.
//
// The argument already has Temper's entries. A function adds to it, and must not keep a reference
// to it. The harness may call them several times in one process, and they must add the same entries
// each time. Names must stay valid until the process ends, as string literals do.
void RegisterCustomKernels(Registry& registry);
void RegisterCustomGenerators(Generators& generators);

// These return a new registry or list with Temper's entries and the project's, which the caller
// owns. Neither fails. About a third of all drawn nodes go to the operators for which the project
// has a kernel.
std::shared_ptr<Registry> RegistryUnderTest();
Generators GeneratorsUnderTest();

}  // namespace temper
