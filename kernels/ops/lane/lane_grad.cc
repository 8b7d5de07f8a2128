#include "kernels/ops/lane/lane.h"
#include "runtime/op/backward.h"

namespace temper {
namespace {

void LogSoftmaxGradient(Backward& g) {
  const auto& p = g.params<LaneParams>();
  const Dims lanes = {p.outer, p.extent, p.inner};
  const Term dy = g.Reshape(g.dy(), lanes);
  g.Set(0, dy - Apply("Exp", g.Reshape(g.y(), lanes)) * g.SumTo(dy, {p.outer, 1, p.inner}));
}

}  // namespace

void RegisterLaneGrad(Registry& registry) {
  registry.AddGradient("LogSoftmax", {LogSoftmaxGradient});
}

}  // namespace temper
