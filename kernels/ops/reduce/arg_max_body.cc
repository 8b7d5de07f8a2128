#include "kernels/ops/reduce/arg_max_body.h"

#include "runtime/gpu/team.h"

namespace temper {
namespace {

struct ExtremeCandidate {
  float value;
  int64_t position;  // Of equal values, the lowest position wins.
};

// A NaN counts as the largest.
TEMPER_HOST_DEVICE ExtremeCandidate LargerCandidate(ExtremeCandidate a, ExtremeCandidate b) {
  const ExtremeCandidate first = a.position < b.position ? a : b;
  const ExtremeCandidate second = a.position < b.position ? b : a;
  return IsNanFloat(first.value) || second.value <= first.value ? first : second;
}

TEMPER_HOST_DEVICE void FindExtremeOfRow(const ElementOperands& operands, const ArgMaxBodyParams& p,
                                         int64_t row) {
  int64_t outer = row;
  const int64_t column = p.inner.TakeRemainder(outer);
  const auto index_at = [&](int64_t position) {
    return p.last_of_equals ? p.extent - 1 - position : position;
  };
  const auto candidate = [&](int64_t position) {
    const float x = LoadFloat(operands.in[0],
                              (outer * p.extent + index_at(position)) * p.inner.value() + column);
    return ExtremeCandidate{p.largest ? x : -x, position};
  };
  const Team team(operands);
  const ExtremeCandidate best =
      team.Fold(p.extent, ExtremeCandidate{-HUGE_VALF, p.extent}, candidate,
                [](ExtremeCandidate a, ExtremeCandidate b) { return LargerCandidate(a, b); });
  if (team.leads()) ElementAt<int64_t>(operands.out[0], row) = index_at(best.position);
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kFindExtremes, ArgMaxBodyParams, FindExtremeOfRow)

}  // namespace temper
