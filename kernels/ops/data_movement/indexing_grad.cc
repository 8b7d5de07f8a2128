#include "kernels/common/selection.h"
#include "runtime/op/backward.h"

namespace temper {

void RegisterIndexingGrad(Registry& registry) {
  for (const char* op : {"GatherElements", "GatherND"})
    registry.AddGradient(op, {[](Backward& g) { SetSelectionGradient(g); }});
}

}  // namespace temper
