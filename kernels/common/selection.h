#pragma once

#include "runtime/op/backward.h"

namespace temper {

// Sets the gradient of the first input, for an operator whose every output element is either a copy
// of an element of that input or a filler, such as Slice or Pad. The operator must accept int64
// data. Returns the gradient of the filler. Errors are recorded in `g`.
Term SetSelectionGradient(Backward& g);

}  // namespace temper
