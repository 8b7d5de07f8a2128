#pragma once

#include <cfloat>

#include "runtime/gpu/team.h"

namespace temper {

// Returns a number that none of the row's `extent` elements exceeds. It is finite unless an
// element is +infinity, so that one of -infinity weighs 0 in every row.
template <typename Term>
TEMPER_HOST_DEVICE float SoftmaxShift(const Team& team, int64_t extent, Term term) {
  return team.Fold(extent, -FLT_MAX, term, [](float a, float b) { return fmaxf(a, b); });
}

// The GPU kernel of Softmax and LogSoftmax. A team takes each row of [outer, extent, inner].
struct SoftmaxBodyParams {
  int64_t extent;
  Divisor inner;
  bool gives_logarithms;
};
// NOLINTNEXTLINE(readability-identifier-naming)
extern const TypedKernel<SoftmaxBodyParams> kSoftmaxRows;

}  // namespace temper
