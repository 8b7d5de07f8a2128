#include "kernels/ops/norm/batch_norm.h"
#include "runtime/op/backward.h"

namespace temper {
namespace {

void SoftmaxGradient(Backward& g) {
  const auto [outer, extent, inner] = g.params<SoftmaxParams>();
  const Term y = g.Reshape(g.y(), {outer, extent, inner}),
             dy = g.Reshape(g.dy(), {outer, extent, inner});
  g.Set(0, y * (dy - g.SumTo(dy * y, {outer, 1, inner})));
}

// A mean over neighbouring channels is an AveragePool, and its gradient one that looks the other
// way.
void LrnGradient(Backward& g) {
  const auto& p = g.params<LrnParams>();
  const Dims dims = {g.type(0).dim(0), 1, p.channels, p.inner};
  const auto mean = [&](Term term, int64_t before) {
    return g.Op("AveragePool", {term},
                {{"kernel_shape", Dims{p.size, 1}},
                 {"pads", Dims{before, 0, p.size - 1 - before, 0}},
                 {"count_include_pad", int64_t{1}}});
  };
  const Term x = g.Reshape(g.x(), dims);
  const Term base = mean(x * x, (p.size - 1) / 2) * p.alpha + p.bias;
  const Term direct = g.Reshape(g.dy(), dims) * g.Op("Pow", {base, g.Number(base, -p.beta)});
  g.Set(0, direct - x * mean(direct * x / base, p.size / 2) * (2 * p.alpha * p.beta));
}

}  // namespace

void RegisterBatchNormGrad(Registry& registry) {
  registry.AddGradient("Softmax", {SoftmaxGradient});
  registry.AddGradient("LRN", {LrnGradient});
}

}  // namespace temper
