#pragma once

#include "runtime/gpu/element_body.h"

namespace temper {

// The GPU kernel of ArgMax and ArgMin. A team takes each row of [outer, extent, inner].
struct ArgMaxBodyParams {
  int64_t extent;
  Divisor inner;
  bool largest;
  bool last_of_equals;
};
// NOLINTNEXTLINE(readability-identifier-naming)
extern const TypedKernel<ArgMaxBodyParams> kFindExtremes;

}  // namespace temper
