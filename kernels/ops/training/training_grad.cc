#include "runtime/autodiff/training_form.h"
#include "runtime/op/backward.h"

namespace temper {

void RegisterTrainingGrad(Registry& registry) {
  registry.AddGradient(kDropoutOp, {[](Backward& g) {
                         g.Set(0, g.Op(kDropoutOp, {g.dy(), g.x(1), g.x(2)}, g.node.attributes));
                       }});
}

}  // namespace temper
