#pragma once

#include <cstdint>

#include "kernels/common/axis_rows.h"

namespace temper {

// The parameters of LpNormalization, which divides each row by its norm.
struct LpNormParams : AxisRows {
  int64_t power;  // The attribute p, which is 1 or 2.
};

}  // namespace temper
