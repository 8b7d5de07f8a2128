#include "runtime/train/update_body.h"

#include "runtime/gpu/sorted_picks.h"

namespace temper {
namespace {

TEMPER_HOST_DEVICE void UpdateWeight(const ElementOperands& operands, const UpdateBodyParams& p,
                                     int64_t index) {
  float g = 0;
  if (operands.in[1].data == nullptr) {
    g = ElementAt<float>(operands.in[0], index);
  } else {
    int64_t row = index;
    const int64_t column = p.row_length.TakeRemainder(row);
    bool is_listed = false;
    ForEachPickOf(operands.in[1], row, [&](int64_t pick) {
      g += ElementAt<float>(operands.in[0], pick * p.row_length.value() + column);
      is_listed = true;
    });
    if (!is_listed && p.skips_unlisted_rows) return;
  }
  const auto at = [&](int output) -> float& {
    return ElementAt<float>(operands.out[output], index);
  };
  switch (p.formulas.rule) {
    case UpdateRule::kSgd:
      return p.formulas.Sgd(g, at(0), at(1));
    case UpdateRule::kRmsProp:
      return p.formulas.RmsProp(g, at(0), at(1), at(2), p.formulas.centered ? &at(3) : nullptr);
    case UpdateRule::kAdam:
      return p.formulas.Adam(g, at(0), at(1), at(2));
    case UpdateRule::kFtrl:
      return p.formulas.Ftrl(g, at(0), at(1), at(2));
  }
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kUpdateWeights, UpdateBodyParams, UpdateWeight)

}  // namespace temper
