// All that the harness needs to know of this project: its kernels, and how to draw its new
// operator.

#include "my_kernels.h"

#include "kernels/testing/custom.h"

namespace temper {
namespace {

bool DrawSoftCap(NodeDraft& draft) {
  draft.AddSubject();
  draft.SetOrDefault("cap", draft.random.OneOf({0.5F, 1.0F, 3.0F, 50.0F}), 1.0F);
  return true;
}

// x / cap may underflow where the result does not, so results up to `cap` times the smallest normal
// number may become zero.
ErrorBound BoundSoftCap(const BoundRequest& request) {
  return {.roundings = 6, .flush_threshold = std::max(request.params<float>(), 1.0F)};
}

}  // namespace

void RegisterCustomKernels(Registry& registry) {
  example::RegisterPointwiseConv(registry);
  example::RegisterSoftCap(registry);
}

void RegisterCustomGenerators(Generators& generators) {
  generators.push_back({.op = example::kSoftCapOp,
                        .draw = DrawSoftCap,
                        .bound = BoundSoftCap,
                        .dtypes = kFloatTypes});
}

}  // namespace temper
