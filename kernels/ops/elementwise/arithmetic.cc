#include "kernels/ops/elementwise/arithmetic.h"

#include <utility>

#include "kernels/common/broadcast.h"
#include "kernels/common/shapes.h"
#include "runtime/op/registry.h"

// Add, Sub, Mul, Div and Sum. The other element-wise operators with several inputs are in
// binary.cc.
namespace temper {
namespace {

template <Arithmetic kOperation, auto kBroadcast = BroadcastPair>
absl::StatusOr<Resolved> ResolveArithmetic(const NodeContext& context) {
  ABSL_ASSIGN_OR_RETURN(Broadcasting shapes, kBroadcast(context));
  return OneOutput(context.type(0).dtype(), std::move(shapes.dims),
                   ArithmeticParams{kOperation, std::move(shapes.aligned)});
}

}  // namespace

void RegisterArithmetic(Registry& registry) {
  using enum Arithmetic;
  const std::vector<InputSpec> pair = {{"A", kNumericTypes}, {"B"}};
  registry.AddOp({"Add", pair, PairAttributes(), ResolveArithmetic<kAdd>});
  registry.AddOp({"Sub", pair, PairAttributes(), ResolveArithmetic<kSub>});
  registry.AddOp({"Mul", pair, PairAttributes(), ResolveArithmetic<kMul>});
  registry.AddOp({"Div", pair, PairAttributes(), ResolveArithmetic<kDiv>});
  registry.AddOp({"Sum",
                  {{"data", kFloatTypes, Presence::kVariadic}},
                  {},
                  ResolveArithmetic<kAdd, BroadcastList>});
}

}  // namespace temper
