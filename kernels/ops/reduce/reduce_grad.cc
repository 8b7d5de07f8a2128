#include "kernels/ops/reduce/reduce.h"
#include "runtime/op/backward.h"

namespace temper {
namespace {

void ReduceGradient(Backward& g) {
  const auto& params = g.params<ReduceParams>();
  const std::string& op = g.node.op;
  const Term x = g.x(), y = g.Reshape(g.y(), params.kept);
  Term gradient = g.Reshape(g.dy(), params.kept);
  if (params.mean) gradient = gradient / static_cast<double>(params.terms);
  if (op == "ReduceL1") gradient = Apply("Sign", x) * gradient;
  if (op == "ReduceL2") gradient = x * OnlyWhere(y > 0, gradient / y);
  if (op == "ReduceSumSquare") gradient = x * (gradient * 2);
  if (op == "ReduceLogSum") gradient = gradient / g.SumTo(x, params.kept);
  if (op == "ReduceLogSumExp") gradient = Apply("Exp", x - y) * gradient;
  if (op == "ReduceMax" || op == "ReduceMin") {
    // Equal extremes share the gradient evenly.
    const Term chosen = g.Cast(g.Op("Equal", {x, y}), g.type(0).dtype());
    gradient = chosen * (gradient / g.SumTo(chosen, params.kept));
  }
  g.Set(0, g.Expand(gradient, g.type(0).dims()));
}

}  // namespace

void RegisterReduceGrad(Registry& registry) {
  for (const char* op : {"ReduceSum", "ReduceMean", "ReduceL1", "ReduceL2", "ReduceSumSquare",
                         "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMin"})
    registry.AddGradient(op, {ReduceGradient});
}

}  // namespace temper
