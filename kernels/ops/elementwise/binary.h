#pragma once

#include "kernels/common/broadcast.h"

namespace temper {

struct BinaryParams {
  Broadcasting shapes;
  bool variant = false;  // Mod has the dividend's sign; BitShift goes right.
};

}  // namespace temper
