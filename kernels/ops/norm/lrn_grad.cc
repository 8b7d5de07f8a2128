#include "kernels/ops/norm/lrn.h"
#include "runtime/op/backward.h"

namespace temper {
namespace {

// A mean over neighboring channels is an AveragePool. Its gradient is the same pool with the pads
// swapped.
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

void RegisterLrnGrad(Registry& registry) { registry.AddGradient("LRN", {LrnGradient}); }

}  // namespace temper
