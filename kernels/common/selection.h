#pragma once

#include "runtime/op/backward.h"

namespace temper {

// The gradient of an operator whose output elements are each an element of its first input, or a
// filler. Returns the sum over the fillers.
Term SetSelectionGradient(Backward& g);

}  // namespace temper
