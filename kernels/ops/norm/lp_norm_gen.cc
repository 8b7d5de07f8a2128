#include "kernels/ops/norm/lp_norm.h"
#include "kernels/testing/generator.h"

namespace temper {
namespace {

bool DrawLpNormalization(NodeDraft& draft) {
  draft.SetOrDefault("p", draft.random.Between(1, 2), 2);
  draft.AddSubjectWithAxis(-1);
  return true;
}

ErrorBound BoundLpNormalization(const BoundRequest& request) {
  return {SumRoundings(request, request.params<LpNormParams>().extent) + 3};
}

}  // namespace

void RegisterLpNormGen(Generators& generators) {
  generators.push_back({.op = "LpNormalization",
                        .draw = DrawLpNormalization,
                        .bound = BoundLpNormalization,
                        .min_rank = 1,
                        .frequency = 1});
}

}  // namespace temper
