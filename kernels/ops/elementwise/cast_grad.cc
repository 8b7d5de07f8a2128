#include "runtime/op/backward.h"

namespace temper {

void RegisterCastGrad(Registry& registry) {
  for (const char* op : {"Cast", "CastLike"})
    registry.AddGradient(op, {[](Backward& g) { g.Set(0, g.dy()); }});
}

}  // namespace temper
