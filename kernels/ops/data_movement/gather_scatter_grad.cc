#include "kernels/common/selection.h"
#include "kernels/ops/data_movement/gather_scatter.h"
#include "runtime/op/backward.h"

namespace temper {
namespace {

// Gathering along axis 0 scatters whole rows back, since a table of embeddings is too large for
// SetSelectionGradient to number its elements.
void GatherGradient(Backward& g) {
  if (g.params<GatherParams>().axis != 0) return void(SetSelectionGradient(g));
  const TensorType& table = g.type(0);
  Dims rows = table.dims();
  rows[0] = g.type(1).elements();
  g.Set(0, g.Op("ScatterND",
                {g.Filled(table.dtype(), table.dims(), 0),
                 g.Reshape(g.Cast(g.x(1), DType::kInt64), {rows[0], 1}), g.Reshape(g.dy(), rows)},
                {{"reduction", std::string("add")}}));
}

}  // namespace

void RegisterGatherScatterGrad(Registry& registry) {
  registry.AddGradient("Gather", {GatherGradient});
  for (const char* op : {"GatherElements", "GatherND"})
    registry.AddGradient(op, {[](Backward& g) { SetSelectionGradient(g); }});
}

}  // namespace temper
