#include "kernels/ops/softmax/softmax.h"
#include "runtime/op/backward.h"

namespace temper {
namespace {

void SoftmaxGradient(Backward& g) {
  const auto [outer, extent, inner] = g.params<SoftmaxParams>();
  const Term y = g.Reshape(g.y(), {outer, extent, inner}),
             dy = g.Reshape(g.dy(), {outer, extent, inner});
  g.Set(0, y * (dy - g.SumTo(dy * y, {outer, 1, inner})));
}

void LogSoftmaxGradient(Backward& g) {
  const auto& p = g.params<SoftmaxParams>();
  const Dims rows = {p.outer, p.extent, p.inner};
  const Term dy = g.Reshape(g.dy(), rows);
  g.Set(0, dy - Apply("Exp", g.Reshape(g.y(), rows)) * g.SumTo(dy, {p.outer, 1, p.inner}));
}

}  // namespace

void RegisterSoftmaxGrad(Registry& registry) {
  registry.AddGradient("Softmax", {SoftmaxGradient});
  registry.AddGradient("LogSoftmax", {LogSoftmaxGradient});
}

}  // namespace temper
