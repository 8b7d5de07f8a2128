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
  if (draft.outputs > 1 || draft.random.OneIn(8))
    draft.SetOrDefault("momentum", draft.random.OneOf({0.9F, 0.25F}), 0.9F);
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
    const double centered = bound.magnitudes[i] + mean[c];
    const double inverse = 1 / std::sqrt(variance[c] + params.epsilon);
    // The three factors may be multiplied in any order.
    const bool may_overflow =
        std::max(centered, 1.0) * std::max(inverse, 1.0) * std::max(scale[c], 1.0) >= max;
    bound.magnitudes[i] = may_overflow ? kUndefined : centered * inverse * scale[c] + bias[c];
  }
  return bound;
}

}  // namespace

void RegisterBatchNormGen(Generators& generators) {
  generators.push_back({.op = "BatchNormalization",
                        .draw = DrawBatchNorm,
                        .bound = BoundBatchNorm,
                        .min_rank = 2,
                        .pinned_inputs = 0b10000,
                        .frequency = 8});
}

}  // namespace temper
