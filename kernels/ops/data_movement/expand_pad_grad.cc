#include "kernels/common/selection.h"
#include "kernels/common/shapes.h"
#include "runtime/op/backward.h"

namespace temper {
namespace {

void ExpandGradient(Backward& g) {
  g.SetBroadcast(0, g.dy(), WithRank(g.type(0).dims(), g.TypeOf(g.y()).rank()));
}

}  // namespace

void RegisterExpandPadGrad(Registry& registry) {
  registry.AddGradient("Expand", {ExpandGradient});
  registry.AddGradient("Pad", {[](Backward& g) { g.Set(2, SetSelectionGradient(g)); }});
  for (const char* op : {"Tile", "DepthToSpace", "SpaceToDepth", "Trilu"})
    registry.AddGradient(op, {[](Backward& g) { SetSelectionGradient(g); }});
}

}  // namespace temper
