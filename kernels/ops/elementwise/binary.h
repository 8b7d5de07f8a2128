#pragma once

#include "kernels/common/broadcast.h"

namespace temper {

// The parameters of the operators in binary.cc.
struct BinaryParams {
  Broadcasting shapes;
  // For Mod, the result has the dividend's sign. For BitShift, the shift is to the right.
  bool variant = false;
};

}  // namespace temper
