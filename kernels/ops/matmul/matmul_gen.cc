#include <algorithm>
#include <cmath>

#include "kernels/ops/matmul/matmul.h"
#include "kernels/testing/generator.h"
#include "runtime/op/dispatch.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

// This limit on the multiplications keeps the reference kernel quick under sanitizers.
constexpr int64_t kMultiplyBudget = 40'000;

int64_t DrawColumns(NodeDraft& draft) {
  const int64_t affordable =
      draft.scale * kMultiplyBudget / std::max<int64_t>(draft.subject.elements(), 1);
  return draft.random.OneIn(40) ? 0 : DrawWidth(draft.random, affordable);
}

bool DrawGemm(NodeDraft& draft) {
  const int flip = draft.Flag("transA", 4) ? 1 : 0;
  const Dims output = {draft.subject.dim(flip), DrawColumns(draft)};
  const int64_t depth = draft.subject.dim(1 - flip);
  draft.AddSubject();
  draft.AddWeight(draft.Flag("transB", 2) ? Dims{output[1], depth} : Dims{depth, output[1]});
  if (draft.opset < 11 || !draft.random.OneIn(4)) {
    const bool broadcast = draft.opset >= 7 || draft.Flag("broadcast", 2);
    draft.AddWeight(broadcast ? draft.Broadcastable(output) : output);
  }
  draft.SetOrDefault("alpha", draft.random.OneOf({1.0F, 1.0F, 1.0F, 0.5F, -2.0F}), 1.0F);
  draft.SetOrDefault("beta", draft.random.OneOf({1.0F, 1.0F, 1.0F, 0.0F, 0.35F, -1.0F}), 1.0F);
  return true;
}

bool DrawMatMul(NodeDraft& draft) {
  const Dims& a = draft.subject.dims();
  Dims b;
  if (draft.random.OneIn(2))
    b = a.size() > 2 ? draft.Broadcastable({a.begin(), a.end() - 2})
                     : Dims{draft.random.Between(1, 3)};
  b.push_back(a.back());
  if (b.size() > 1 || !draft.random.OneIn(6)) b.push_back(DrawColumns(draft));
  draft.AddSubject();
  if (draft.random.OneIn(3)) {
    draft.AddOperand(b);
  } else {
    draft.AddWeight(b);
  }
  return true;
}

ErrorBound BoundMatMul(const BoundRequest& request) {
  const auto& params = request.params<MatMulParams>();
  Node absolute = request.node;
  if (absolute.op == "Gemm") {
    absolute.attributes["alpha"] = static_cast<float>(std::abs(params.alpha));
    absolute.attributes["beta"] = static_cast<float>(std::abs(params.beta));
  }
  return {ProductSumRoundings(request, params.depth) + 4, request.OnAbsoluteInputs(absolute)};
}

// The output moves by the slack times the absolute values of the other factor. If that is infinite,
// so is the movement.
std::vector<double> SpreadMatMul(const BoundRequest& request, size_t input,
                                 std::span<const double> slack) {
  std::vector<Tensor> factors;
  for (const Tensor& factor : request.inputs) {
    std::vector<double> sizes = ToDoubles(factor);
    for (double& size : sizes) size = std::abs(size);
    factors.push_back(FromDoubles(factor.type().With(DType::kFloat64),
                                  factors.size() == input ? slack : std::span<const double>(sizes))
                          .value());
  }
  return ToDoubles(Evaluate(request.graph, ContextOf(request.node, request.graph.opset, factors),
                            request.environment)
                       .value()[0]);
}

}  // namespace

void RegisterMatmulGen(Generators& generators) {
  generators.push_back({.op = "Gemm",
                        .draw = DrawGemm,
                        .bound = BoundMatMul,
                        .min_rank = 2,
                        .max_rank = 2,
                        .frequency = 8,
                        .sums_an_axis = true});
  generators.push_back({.op = "MatMul",
                        .draw = DrawMatMul,
                        .bound = BoundMatMul,
                        .min_rank = 1,
                        .frequency = 8,
                        .spread = SpreadMatMul,
                        .sums_an_axis = true});
}

}  // namespace temper
