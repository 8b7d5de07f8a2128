#pragma once

#include "runtime/tensor/tensor.h"

// Operators whose output is known once their node is resolved.
namespace temper {

struct SourceParams {
  Tensor pattern;  // The output repeats it: it is the whole output, or one element.
};

}  // namespace temper
