#include <cmath>

#include "kernels/ops/norm/batch_moments.h"
#include "kernels/testing/generator.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

// Every kernel sums in double, so little more than the result is rounded.
ErrorBound BoundMoments(const BoundRequest& request) {
  return {
      2, request.output_index == 0 ? request.OnAbsoluteInputs() : FiniteMagnitudes(request.output)};
}

ErrorBound BoundBackward(const BoundRequest& request) {
  const auto& p = request.params<BatchMomentsParams>();
  const std::vector<double> x = ToDoubles(request.inputs[0]), dy = ToDoubles(request.inputs[1]),
                            scale = ToDoubles(request.inputs[2]),
                            mean = ToDoubles(request.inputs[3]),
                            variance = ToDoubles(request.inputs[4]);
  const auto count = static_cast<double>(p.count());
  const FloatFormat format = FormatOf(StatisticsOf(request.inputs[0].dtype()));
  ErrorBound bound{SumRoundings(request, p.count()) + 16,
                   std::vector<double>(request.output.elements())};
  for (int64_t c = 0; c < p.channels; ++c) {
    const double inverse = 1 / std::sqrt(variance[c] + p.epsilon);
    // A kernel subtracts the mean first, so a large mean costs no precision.
    const auto centered = [&](int64_t i) { return std::abs(x[p.At(c, i)] - mean[c]); };
    double bias_terms = 0, scale_terms = 0, farthest = 1;
    for (int64_t i = 0; i < p.count(); ++i) {
      bias_terms += std::abs(dy[p.At(c, i)]);
      // A product may underflow before it is scaled.
      scale_terms += (std::abs(dy[p.At(c, i)]) * centered(i) + format.min_normal) * inverse;
      farthest = std::max(farthest, centered(i));
    }
    // The factors may be multiplied in any order.
    const bool is_tame = std::isfinite(variance[c] + scale[c]) &&
                         (scale_terms / inverse + bias_terms + 1) * farthest *
                                 std::pow(std::max(inverse, 1.0), 3) *
                                 std::max(std::abs(scale[c]), 1.0) <
                             format.max;
    if (request.output_index == 1) bound.magnitudes[c] = is_tame ? scale_terms : kUndefined;
    if (request.output_index == 2)
      bound.magnitudes[c] = std::isfinite(bias_terms) ? bias_terms : kUndefined;
    for (int64_t i = 0; i < p.count() && request.output_index == 0; ++i) {
      const double terms = std::abs(dy[p.At(c, i)]) +
                           (bias_terms + centered(i) * inverse * scale_terms) / count +
                           format.min_normal * farthest;
      bound.magnitudes[p.At(c, i)] =
          is_tame ? (std::abs(scale[c]) * inverse + format.min_normal) * terms : kUndefined;
    }
  }
  return bound;
}

}  // namespace

void RegisterBatchMomentsGen(Generators& generators) {
  generators.push_back({.op = kChannelMomentsOp,
                        .bound = BoundMoments,
                        .frequency = 0,
                        .bounds_every_output = true});
  generators.push_back({.op = kBatchNormBackwardOp,
                        .bound = BoundBackward,
                        .frequency = 0,
                        .bounds_every_output = true});
}

}  // namespace temper
