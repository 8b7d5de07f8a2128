#pragma once

#include <cstdint>

#include "kernels/common/axis_rows.h"

namespace temper {

// The parameters of ArgMax, ArgMin and TopK, which find the extreme elements of each row.
struct TopKParams : AxisRows {
  bool largest;  // Whether the largest elements are wanted, rather than the smallest.
  int64_t k = 1;
  bool last_of_equals = false;  // The select_last_index of ArgMax and ArgMin.
};

}  // namespace temper
