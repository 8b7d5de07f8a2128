#include "kernels/ops/reduce/along_axis.h"
#include "runtime/op/backward.h"

namespace temper {
namespace {

void LogSoftmaxGradient(Backward& g) {
  const auto& p = g.params<LaneParams>();
  const Dims lanes = {p.outer, p.extent, p.inner};
  const Term dy = g.Reshape(g.dy(), lanes);
  g.Set(0, dy - Apply("Exp", g.Reshape(g.y(), lanes)) * g.SumTo(dy, {p.outer, 1, p.inner}));
}

void LpNormalizationGradient(Backward& g) {
  const auto& p = g.params<LaneParams>();
  const Dims lanes = {p.outer, p.extent, p.inner}, kept = {p.outer, 1, p.inner};
  const Term x = g.Reshape(g.x(), lanes), y = g.Reshape(g.y(), lanes),
             dy = g.Reshape(g.dy(), lanes);
  const Term norm_slope = p.number == 1 ? Apply("Sign", x) : y;
  const Term norm = g.SumTo(x * norm_slope, kept);
  g.Set(0, OnlyWhere(norm > 0, (dy - norm_slope * g.SumTo(dy * y, kept)) / norm));
}

}  // namespace

void RegisterAlongAxisGrad(Registry& registry) {
  registry.AddGradient("LogSoftmax", {LogSoftmaxGradient});
  registry.AddGradient("LpNormalization", {LpNormalizationGradient});
}

}  // namespace temper
