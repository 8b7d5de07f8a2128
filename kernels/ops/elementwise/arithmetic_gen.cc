#include "kernels/testing/generator.h"
#include "kernels/testing/partner_draft.h"

namespace temper {
namespace {

ErrorBound BoundSum(const BoundRequest& request) {
  return {SumRoundings(request, std::ssize(request.inputs)), request.OnAbsoluteInputs()};
}

// A single operation is correctly rounded. The magnitudes matter only when it is fused into another
// node.
ErrorBound BoundFusable(const BoundRequest& request) { return {0, request.OnAbsoluteInputs()}; }

}  // namespace

void RegisterArithmeticGen(Generators& generators) {
  generators.push_back({.op = "Add", .draw = DrawPair, .bound = BoundFusable, .frequency = 8});
  generators.push_back({.op = "Sub", .draw = DrawPair});
  generators.push_back({.op = "Mul", .draw = DrawPair, .bound = BoundFusable});
  generators.push_back({.op = "Div", .draw = DrawQuotient, .pinned_inputs = 0b10});
  generators.push_back({.op = "Sum", .draw = DrawList, .bound = BoundSum});
}

}  // namespace temper
