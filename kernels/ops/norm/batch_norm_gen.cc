#include <algorithm>
#include <cmath>

#include "kernels/ops/norm/batch_norm.h"
#include "kernels/testing/generator.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

bool DrawBatchNorm(NodeDraft& draft) {
  const Dims& dims = draft.subject.dims();
  const bool per_channel = draft.opset < 7 || draft.opset > 8 || draft.Flag("spatial", 4, true);
  const Dims features(dims.begin() + 1, per_channel ? dims.begin() + 2 : dims.end());
  draft.AddSubject();
  for (int i = 0; i < 3; ++i) draft.AddWeight(features);
  draft.AddWeight(features, FillRule::kPositive);
  draft.SetOrDefault("epsilon", draft.random.OneOf({1e-5F, 1e-5F, 1e-3F, 0.25F}), 1e-5F);
  if (draft.opset < 6) draft.Set("consumed_inputs", Dims{0, 0, 0, 1, 1});
  if (draft.opset < 7) draft.Set("is_test", int64_t{1});
  if (draft.opset >= 14 && draft.Flag("training_mode", 8)) draft.outputs = 3;
  return true;
}

ErrorBound BoundBatchNorm(const BoundRequest& request) {
  const auto& params = request.params<BatchNormParams>();
  ErrorBound bound{.roundings = 6};
  if (params.training) return bound;
  bound.magnitudes = FiniteMagnitudes(request.inputs[0]);
  const std::vector<double> scale = FiniteMagnitudes(request.inputs[1]),
                            bias = FiniteMagnitudes(request.inputs[2]),
                            mean = FiniteMagnitudes(request.inputs[3]),
                            variance = FiniteMagnitudes(request.inputs[4]);
  const double max = FormatOf(AccumulatorOf(request.output.dtype())).max;
  for (size_t i = 0; i < bound.magnitudes.size(); ++i) {
    const size_t c = i / params.inner % params.channels;
    const double centred = bound.magnitudes[i] + mean[c];
    const double inverse = 1 / std::sqrt(variance[c] + params.epsilon);
    // The three factors may be multiplied in any order.
    const bool may_overflow =
        std::max(centred, 1.0) * std::max(inverse, 1.0) * std::max(scale[c], 1.0) >= max;
    bound.magnitudes[i] = may_overflow ? kUndefined : centred * inverse * scale[c] + bias[c];
  }
  return bound;
}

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

bool DrawSoftmax(NodeDraft& draft) {
  const int rank = draft.subject.rank();
  draft.AddSubject();
  draft.SetOrDefault("axis", draft.Spell(draft.random.Index(rank), rank),
                     draft.opset < 13 ? 1 : -1);
  return true;
}

// The argument is rounded in x - max, and again when exp reduces it without fused multiply-add.
ErrorBound BoundSoftmax(const BoundRequest& request) {
  return BoundExponential(request.output,
                          SumRoundings(request, request.params<SoftmaxParams>().extent) + 8, 2);
}

// At worst one argument goes up by the lane's largest slack, and all others go down by it.
std::vector<double> SpreadSoftmax(const BoundRequest& request, size_t /*input*/,
                                  std::span<const double> slack) {
  const auto [outer, extent, inner] = request.params<SoftmaxParams>();
  std::vector<double> largest(outer * inner);
  const auto lane = [&](int64_t i) -> double& {
    return largest[i / inner / extent * inner + i % inner];
  };
  for (int64_t i = 0; i < std::ssize(slack); ++i) lane(i) = std::max(lane(i), slack[i]);
  std::vector<double> spread = FiniteMagnitudes(request.output);
  const double rounded_away = FormatOf(request.output.dtype()).min_subnormal;
  for (int64_t i = 0; i < std::ssize(spread); ++i)
    spread[i] = lane(i) == kUndefined
                    ? kUndefined
                    : std::min((spread[i] + rounded_away) * std::expm1(2 * lane(i)), 1.0);
  return spread;
}

}  // namespace

void RegisterBatchNormGen(Generators& generators) {
  generators.push_back({.op = "BatchNormalization",
                        .draw = DrawBatchNorm,
                        .bound = BoundBatchNorm,
                        .min_rank = 2,
                        .pinned_inputs = 0b10000,
                        .frequency = 8});
  generators.push_back({.op = "LRN", .draw = DrawLrn, .bound = BoundLrn, .min_rank = 3});
  generators.push_back({.op = "Softmax",
                        .draw = DrawSoftmax,
                        .bound = BoundSoftmax,
                        .min_rank = 1,
                        .spread = SpreadSoftmax,
                        .sums_an_axis = true});
}

}  // namespace temper
