#pragma once

#include <cstdint>

#include "runtime/tensor/tensor_type.h"

namespace temper {

// The parameters of the Reduce operators.
struct ReduceParams {
  Dims kept;      // The input's shape with 1 on each reduced axis.
  int64_t terms;  // Input elements per output element.
  bool mean;
};

}  // namespace temper
