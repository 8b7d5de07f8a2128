// This stands alone in its file, so that a project's definition can take its place.

#include "kernels/testing/custom.h"

namespace temper {

void RegisterCustomGenerators(Generators& /*generators*/) {}

}  // namespace temper
