// Alone in its file, so that a project's definition can take its place.

#include "kernels/testing/custom.h"

namespace temper {

void RegisterCustomKernels(Registry& /*registry*/) {}

}  // namespace temper
