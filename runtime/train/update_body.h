#pragma once

#include "runtime/train/update_formulas.h"

namespace temper {

// The GPU kernel of the optimizers. It takes the gradient, and for a sparse one the SortPicks of
// its rows. It changes its outputs in place: the weight, and then the slots.
struct UpdateBodyParams {
  UpdateFormulas<float> formulas;
  Divisor row_length;
  bool skips_unlisted_rows;
};
// NOLINTNEXTLINE(readability-identifier-naming)
extern const TypedKernel<UpdateBodyParams> kUpdateWeights;

}  // namespace temper
