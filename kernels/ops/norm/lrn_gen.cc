#include <algorithm>
#include <cmath>

#include "kernels/ops/norm/lrn.h"
#include "kernels/testing/generator.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

bool DrawLrn(NodeDraft& draft) {
  draft.AddSubject();
  draft.Set("size", draft.random.OneOf<int64_t>({5, 5, 5, 5, 1, 2, 3, 4, 7}));
  draft.SetOrDefault("alpha", draft.random.OneOf({1e-4F, 0.02F, 1.0F}), 1e-4F);
  draft.SetOrDefault("beta", draft.random.OneOf({0.75F, 0.75F, 0.75F, 0.5F, 1.0F}), 0.75F);
  draft.SetOrDefault("bias", draft.random.OneOf({1.0F, 2.0F}), 1.0F);
  return true;
}

// All terms are positive, so the error is relative, unless the sum of squares overflows.
ErrorBound BoundLrn(const BoundRequest& request) {
  const auto& params = request.params<LrnParams>();
  ErrorBound bound{SumRoundings(request, params.size) + 8, FiniteMagnitudes(request.output)};
  const std::vector<double> x = FiniteMagnitudes(request.inputs[0]);
  const double limit = std::sqrt(FormatOf(AccumulatorOf(request.output.dtype())).max /
                                 static_cast<double>(params.size));
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    if (x[i] < limit) continue;
    const int64_t channel = i / params.inner % params.channels;
    const int64_t last = std::min(channel + (params.size - 1) / 2, params.channels - 1);
    for (int64_t c = std::max<int64_t>(channel - params.size / 2, 0); c <= last; ++c)
      bound.magnitudes[i + (c - channel) * params.inner] = kUndefined;
  }
  return bound;
}

}  // namespace

void RegisterLrnGen(Generators& generators) {
  generators.push_back({.op = "LRN", .draw = DrawLrn, .bound = BoundLrn, .min_rank = 3});
}

}  // namespace temper
