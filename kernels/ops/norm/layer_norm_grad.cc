#include "kernels/common/shapes.h"
#include "kernels/ops/norm/batch_moments.h"
#include "kernels/ops/norm/layer_norm.h"
#include "runtime/op/backward.h"

namespace temper {
namespace {

// The gradient treats each row as a channel of a BatchNormalization with a batch of one.
void LayerNormGradient(Backward& g) {
  const auto& p = g.params<LayerNormParams>();
  const TensorType& type = g.type(0);
  const Dims rows = {1, type.elements() / p.row_length, p.row_length};
  const Term x = g.Reshape(g.x(), rows), dy = g.Cast(g.dy(), type.dtype());
  const Term scaled = g.Reshape(dy * g.Cast(g.Reshape(g.x(1), p.scale), type.dtype()), rows);
  Term normalized;
  if (p.centers) {
    const Attributes epsilon = {{"epsilon", static_cast<float>(p.epsilon)}};
    const auto vector = [&](double value) {
      return g.Filled(StatisticsOf(type.dtype()), {rows[1]}, value);
    };
    const std::vector<Term> moments = g.Ops(kChannelMomentsOp, {x}, 2);
    normalized =
        g.Op("BatchNormalization", {x, vector(1), vector(0), moments[0], moments[1]}, epsilon);
    g.Set(0, g.Ops(kBatchNormBackwardOp, {x, scaled, vector(1), moments[0], moments[1]}, 3,
                   epsilon)[0]);
  } else {
    const auto mean = [&](Term term) { return g.Op("ReduceMean", {term}, {{"axes", Dims{2}}}); };
    const Term root = Apply("Sqrt", mean(x * x) + p.epsilon);
    normalized = x / root;
    g.Set(0, (scaled - normalized * mean(scaled * normalized)) / root);
  }
  if (g.wants(1))
    g.SetBroadcast(1, dy * g.Reshape(normalized, type.dims()), WithRank(p.scale, type.rank()));
  if (g.wants(2)) g.SetBroadcast(2, dy, WithRank(p.bias, type.rank()));
}

}  // namespace

void RegisterLayerNormGrad(Registry& registry) {
  for (const char* op :
       {"InstanceNormalization", "GroupNormalization", "LayerNormalization", "RMSNormalization"})
    registry.AddGradient(op, {LayerNormGradient});
}

}  // namespace temper
