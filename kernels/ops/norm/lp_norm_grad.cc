#include "kernels/ops/norm/lp_norm.h"
#include "runtime/op/backward.h"

namespace temper {
namespace {

void LpNormalizationGradient(Backward& g) {
  const auto& p = g.params<LpNormParams>();
  const Dims rows = {p.outer, p.extent, p.inner}, kept = {p.outer, 1, p.inner};
  const Term x = g.Reshape(g.x(), rows), y = g.Reshape(g.y(), rows), dy = g.Reshape(g.dy(), rows);
  const Term norm_slope = p.power == 1 ? Apply("Sign", x) : y;
  const Term norm = g.SumTo(x * norm_slope, kept);
  g.Set(0, OnlyWhere(norm > 0, (dy - norm_slope * g.SumTo(dy * y, kept)) / norm));
}

}  // namespace

void RegisterLpNormGrad(Registry& registry) {
  registry.AddGradient("LpNormalization", {LpNormalizationGradient});
}

}  // namespace temper
