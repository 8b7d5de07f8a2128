#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "runtime/tensor/tensor.h"

namespace temper {

// Named ways to fill a tensor from a seed. Cases store only the name and the seed, so a rule never
// changes once it exists. docs/cases.md gives the exact values.
enum class FillRule : uint8_t {
  kUniform,
  kPositive,
  kNonzero,
  kTies,
  kWide,
  kSpecial,
  kZeros,
  kIota,
  kVast,
  kInfinite,
  kConstant,
  kOffset
};

// The names that cases use, in the order of FillRule.
inline constexpr std::array<std::string_view, 12> kFillRuleNames = {
    "uniform", "positive", "nonzero", "ties",     "wide",     "special",
    "zeros",   "iota",     "vast",    "infinite", "constant", "offset"};

struct Fill {
  bool operator==(const Fill&) const = default;

  FillRule rule = FillRule::kUniform;
  int64_t seed = 0;
};

// Returns a new tensor whose elements depend only on `type` and `fill`. Its memory comes from
// `allocator`, or from the heap if that is null. Fails only if the allocation does. Any thread may
// call it.
absl::StatusOr<Tensor> MakeFilled(const TensorType& type, Fill fill,
                                  Allocator* allocator = nullptr);

}  // namespace temper
