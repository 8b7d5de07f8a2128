#pragma once

#include <cstdint>
#include <vector>

#include "runtime/tensor/tensor_type.h"

namespace temper {

enum class Arithmetic : uint8_t { kAdd, kSub, kMul, kDiv };

// The parameters of Add, Sub, Mul, Div and Sum. Sum is kAdd with any number of inputs.
struct ArithmeticParams {
  Arithmetic operation;
  // Each input's shape at the output's rank, with ones where it is broadcast.
  std::vector<Dims> aligned;
};

}  // namespace temper
