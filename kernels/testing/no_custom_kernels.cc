// This stands alone in its file, so that a project's definition can take its place.

#include "kernels/testing/custom.h"

namespace temper {

void RegisterCustomKernels(Registry& /*registry*/) {}

// temper_add_harness defines it too, so that a project cannot link this file by mistake.
void YourSourcesMustDefineRegisterCustomKernels() {}

}  // namespace temper
