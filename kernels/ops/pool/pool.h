#pragma once

#include "kernels/common/window.h"

namespace temper {

// Of MaxPool, AveragePool and GlobalAveragePool.
struct PoolParams {
  Window window;
  bool count_padding = false;  // In the divisor of an average.
  bool column_major = false;   // For MaxPool's indices.
};

}  // namespace temper
