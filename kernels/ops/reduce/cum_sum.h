#pragma once

#include "kernels/common/axis_rows.h"

namespace temper {

// The parameters of CumSum, which replaces each row by its running sums.
struct CumSumParams : AxisRows {
  bool reverse;    // Whether the sums start at the row's end.
  bool exclusive;  // Whether each sum leaves its own element out.
};

}  // namespace temper
