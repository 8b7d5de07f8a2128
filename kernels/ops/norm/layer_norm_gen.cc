#include <cmath>
#include <numeric>

#include "kernels/common/shapes.h"
#include "kernels/ops/norm/layer_norm.h"
#include "kernels/testing/generator.h"
#include "runtime/tensor/convert.h"
#include "runtime/tensor/strided.h"

namespace temper {
namespace {

void DrawEpsilon(NodeDraft& draft) {
  draft.SetOrDefault("epsilon", draft.random.OneOf({1e-5F, 1e-3F, 0.25F}), 1e-5F);
}

bool DrawInstanceNorm(NodeDraft& draft) {
  draft.AddSubject();
  for (int i = 0; i < 2; ++i) draft.AddWeight({draft.subject.dim(1)});
  DrawEpsilon(draft);
  return true;
}

bool DrawGroupNorm(NodeDraft& draft) {
  draft.Set("num_groups",
            std::gcd(draft.subject.dim(1), draft.random.OneOf<int64_t>({1, 2, 6, 8})));
  return draft.opset >= 21 && DrawInstanceNorm(draft);
}

// Adds the subject and the scale, and returns the shape of a row.
Dims DrawRows(NodeDraft& draft) {
  const int rank = draft.subject.rank();
  const int axis = draft.random.OneIn(2) ? rank - 1 : draft.random.Index(rank);
  Dims row(draft.subject.dims().begin() + axis, draft.subject.dims().end());
  draft.AddSubject();
  draft.AddWeight(draft.random.OneIn(6) ? draft.Broadcastable(row) : row);
  draft.SetOrDefault("axis", draft.Spell(axis, rank), -1);
  DrawEpsilon(draft);
  return row;
}

bool DrawLayerNorm(NodeDraft& draft) {
  const Dims row = DrawRows(draft);
  if (!draft.random.OneIn(4))
    draft.AddWeight(draft.random.OneIn(6) ? draft.Broadcastable(row) : row);
  if (draft.random.OneIn(5)) draft.outputs = 3;
  return true;
}

bool DrawRmsNorm(NodeDraft& draft) {
  DrawRows(draft);
  return true;
}

// Returns how far a row's mean may be off, in units of `roundings` times `epsilon`. A kernel can
// add up the distances from one element, so the sum's error grows with the row's spread and not
// with its magnitude. The mean is then rounded once, which never takes it outside the range of the
// elements.
double MeanError(std::span<const double> row, double mean, double roundings, double epsilon) {
  const auto [lowest, highest] = std::ranges::minmax(row);
  const double spread = highest - lowest;
  double size = 0;
  for (const double value : row) size += std::abs(value) / static_cast<double>(row.size());
  return std::min(size, spread) + std::min(std::abs(mean), spread / epsilon) / roundings;
}

// The mean's error moves each element, and the square of that error moves the variance.
ErrorBound BoundLayerNorm(const BoundRequest& request) {
  const auto& params = request.params<LayerNormParams>();
  const Dims& dims = request.output.dims();
  const auto length = static_cast<double>(params.row_length);
  const FloatFormat format = FormatOf(AccumulatorOf(request.inputs[0].dtype()));
  const std::vector<double> x = ToDoubles(request.inputs[0]),
                            signed_scales = ToDoubles(request.inputs[1]),
                            scales = FiniteMagnitudes(request.inputs[1]);
  const std::vector<double> biases = request.inputs.size() > 2 && request.inputs[2].present()
                                         ? FiniteMagnitudes(request.inputs[2])
                                         : std::vector{0.0};
  StridedCursor scale(dims, BroadcastStrides(params.scale, dims.size())),
      bias(dims, BroadcastStrides(params.bias, dims.size()));
  ErrorBound bound{SumRoundings(request, params.row_length) + 8};
  for (size_t first = 0; first < x.size(); first += params.row_length) {
    const std::span<const double> row = std::span(x).subspan(first, params.row_length);
    double mean = 0, squares = 0, largest = 0;
    for (const double value : row) {
      mean += params.centers ? value / length : 0;
      largest = std::max(largest, std::isfinite(value) ? std::abs(value) : 0);
    }
    for (const double value : row) squares += (value - mean) * (value - mean);
    const double size = params.centers ? MeanError(row, mean, bound.roundings, format.epsilon) : 0;
    const double variance = squares / length + params.epsilon, inverse = 1 / std::sqrt(variance);
    const bool leaves_range = 4 * length * largest * largest >= format.max ||
                              variance * format.epsilon < format.min_normal;
    for (const double value : row) {
      const double centered = std::abs(value - mean);
      const double normal =
          inverse *
          (size + centered * (1 + bound.roundings * format.epsilon * size * size / variance));
      // An element within the mean's error of the mean may get either sign, and an infinite scale
      // makes that sign matter.
      const bool is_open =
          leaves_range || (!std::isfinite(signed_scales[scale.offset()]) &&
                           centered <= bound.roundings * format.epsilon * size +
                                           format.min_normal / inverse + format.min_normal);
      bound.magnitudes.push_back(
          is_open ? kUndefined
                  : (std::isfinite(normal) ? normal * scales[scale.offset()] + biases[bias.offset()]
                                           : 0));
      scale.Next();
      bias.Next();
    }
  }
  return bound;
}

}  // namespace

void RegisterLayerNormGen(Generators& generators) {
  generators.push_back({.op = "InstanceNormalization",
                        .draw = DrawInstanceNorm,
                        .bound = BoundLayerNorm,
                        .min_rank = 3,
                        .frequency = 1});
  generators.push_back({.op = "GroupNormalization",
                        .draw = DrawGroupNorm,
                        .bound = BoundLayerNorm,
                        .min_rank = 3,
                        .frequency = 1});
  generators.push_back({.op = "LayerNormalization",
                        .draw = DrawLayerNorm,
                        .bound = BoundLayerNorm,
                        .min_rank = 1,
                        .frequency = 2,
                        .sums_an_axis = true});
  generators.push_back({.op = "RMSNormalization",
                        .draw = DrawRmsNorm,
                        .bound = BoundLayerNorm,
                        .min_rank = 1,
                        .frequency = 2,
                        .sums_an_axis = true});
}

}  // namespace temper
