#include <algorithm>
#include <cmath>

#include "kernels/ops/softmax/softmax.h"
#include "kernels/testing/generator.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

bool DrawSoftmax(NodeDraft& draft) {
  draft.AddSubjectWithAxis(draft.opset < 13 ? 1 : -1);
  return true;
}

ErrorBound BoundLogSoftmax(const BoundRequest& request) {
  return BoundLogarithm(request.output,
                        SumRoundings(request, request.params<SoftmaxParams>().extent) + 8);
}

// The argument is rounded in x - max, and again when exp reduces it without fused multiply-add.
ErrorBound BoundSoftmax(const BoundRequest& request) {
  return BoundExponential(request.output,
                          SumRoundings(request, request.params<SoftmaxParams>().extent) + 8, 2);
}

// At worst one argument goes up by the row's largest slack, and all others go down by it.
std::vector<double> SpreadSoftmax(const BoundRequest& request, size_t /*input*/,
                                  std::span<const double> slack) {
  const auto [outer, extent, inner] = request.params<SoftmaxParams>();
  std::vector<double> largest(outer * inner);
  const auto row_slack = [&](int64_t i) -> double& {
    return largest[i / inner / extent * inner + i % inner];
  };
  for (int64_t i = 0; i < std::ssize(slack); ++i) row_slack(i) = std::max(row_slack(i), slack[i]);
  std::vector<double> spread = FiniteMagnitudes(request.output);
  const double rounded_away = FormatOf(request.output.dtype()).min_subnormal;
  for (int64_t i = 0; i < std::ssize(spread); ++i)
    spread[i] = row_slack(i) == kUndefined
                    ? kUndefined
                    : std::min((spread[i] + rounded_away) * std::expm1(2 * row_slack(i)), 1.0);
  return spread;
}

}  // namespace

void RegisterSoftmaxGen(Generators& generators) {
  generators.push_back({.op = "Softmax",
                        .draw = DrawSoftmax,
                        .bound = BoundSoftmax,
                        .min_rank = 1,
                        .spread = SpreadSoftmax,
                        .sums_an_axis = true});
  generators.push_back({.op = "Hardmax", .draw = DrawSoftmax, .min_rank = 1, .frequency = 1});
  generators.push_back({.op = "LogSoftmax",
                        .draw = DrawSoftmax,
                        .bound = BoundLogSoftmax,
                        .min_rank = 1,
                        .frequency = 1});
}

}  // namespace temper
