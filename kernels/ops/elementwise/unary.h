#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

// The parameters of the operators in unary.cc. nvcc reads this file too, so it includes nothing of
// Temper's.
namespace temper {

// An operator's attributes, with their defaults filled in:
//
//   Selu         a = alpha, b = gamma
//   HardSigmoid  a = alpha, b = beta
//   Shrink       a = lambd, b = bias
//   IsInf        a = detect_negative, b = detect_positive
//   Gelu         a = 1 for the tanh approximation, and 0 for the exact function
//   others       a = alpha, if the operator has it
struct UnaryParams {
  double a = 0;
  double b = 0;
};

// The operators from floats to floats that have a GPU kernel and a gradient. Each enumerator is
// named after its operator.
enum class UnaryFunction : uint8_t {
  kAbs,
  kNeg,
  kSign,
  kCeil,
  kFloor,
  kRound,
  kReciprocal,
  kSqrt,
  kExp,
  kLog,
  kErf,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kAsinh,
  kAcosh,
  kAtanh,
  kLeakyRelu,
  kThresholdedRelu,
  kElu,
  kCelu,
  kSelu,
  kSwish,
  kHardSigmoid,
  kHardSwish,
  kSoftplus,
  kSoftsign,
  kMish,
  kGelu
};
// Returns the operator of each UnaryFunction. The names stay valid until the process ends.
std::vector<std::string_view> UnaryFunctionOperators();

// Returns the function of `op`, which must be one of UnaryFunctionOperators().
UnaryFunction UnaryFunctionOf(std::string_view op);

}  // namespace temper
