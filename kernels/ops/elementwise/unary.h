#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

// nvcc reads this file too, so it includes nothing of ours.
namespace temper {

// What the attributes of a function of one element come to. Each operator has its own use for them.
struct UnaryParams {
  double a = 0;
  double b = 0;
};

// The operators from floats to floats that have tuned kernels, and their names in the same order.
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
inline constexpr auto kUnaryFunctionNames = std::to_array<std::string_view>(
    {"Abs",  "Neg",  "Sign", "Ceil",  "Floor",       "Round",     "Reciprocal", "Sqrt",
     "Exp",  "Log",  "Erf",  "Sin",   "Cos",         "Tan",       "Asin",       "Acos",
     "Atan", "Sinh", "Cosh", "Asinh", "Acosh",       "Atanh",     "LeakyRelu",  "ThresholdedRelu",
     "Elu",  "Celu", "Selu", "Swish", "HardSigmoid", "HardSwish", "Softplus",   "Softsign",
     "Mish", "Gelu"});

inline UnaryFunction UnaryFunctionOf(std::string_view op) {
  return static_cast<UnaryFunction>(std::ranges::find(kUnaryFunctionNames, op) -
                                    kUnaryFunctionNames.begin());
}

}  // namespace temper
