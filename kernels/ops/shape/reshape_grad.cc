#include "runtime/op/backward.h"

namespace temper {

void RegisterReshapeGrad(Registry& registry) {
  for (const char* op : {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Dropout"})
    registry.AddGradient(op, {[](Backward& g) { g.Set(0, g.dy()); }, /*all_outputs=*/true});
}

}  // namespace temper
