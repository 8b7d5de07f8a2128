#include "kernels/ops/reduce/reduce_body.h"

namespace temper {
namespace {

using Reducer = ReduceBodyParams::Function;

// Returns `total` with one more term. It is a double, since one thread takes all the terms and a
// float would stop growing after some millions.
TEMPER_HOST_DEVICE double WithTerm(Reducer function, double total, float term, bool is_first) {
  const double x = term;
  switch (function) {
    case Reducer::kReduceL1:
      return total + fabs(x);
    case Reducer::kReduceL2:
    case Reducer::kReduceSumSquare:
      return total + x * x;
    case Reducer::kReduceLogSumExp:
      if (is_first || x == total) return is_first ? x : x + log(2.0);
      return (x > total ? x : total) + log1p(exp(-fabs(x - total)));
    case Reducer::kReduceProd:
      return is_first ? x : total * x;
    case Reducer::kReduceMax:
      return is_first || IsNanFloat(term) || total < x ? x : total;
    case Reducer::kReduceMin:
      return is_first || IsNanFloat(term) || x < total ? x : total;
    default:
      return total + x;
  }
}

TEMPER_HOST_DEVICE void ReduceElement(const ElementOperands& operands,
                                      const ReduceBodyParams& params, int64_t index) {
  int64_t first[1] = {};
  params.kept.Locate(index, first);
  double total = 0;
  for (int64_t term = 0; term < params.terms; ++term) {
    int64_t offset[1] = {first[0]};
    params.reduced.Locate(term, offset);
    total = WithTerm(params.function, total, LoadFloat(operands.in[0], offset[0]), term == 0);
  }
  if (params.function == Reducer::kReduceMean) total /= static_cast<double>(params.terms);
  if (params.function == Reducer::kReduceL2) total = sqrt(total);
  if (params.function == Reducer::kReduceLogSum) total = log(total);
  StoreFloat(operands.out[0], index, static_cast<float>(total));
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kReduceElements, ReduceBodyParams, ReduceElement)

}  // namespace temper
