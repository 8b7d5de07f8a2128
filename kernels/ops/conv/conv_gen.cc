#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/ops/conv/conv.h"
#include "kernels/ops/conv/winograd.h"
#include "kernels/testing/generator.h"
#include "kernels/testing/window_draft.h"
#include "kernels/testing/winograd_bound.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

// These limits on the multiplications keep the reference kernel quick under sanitizers.
constexpr int64_t kMultiplyBudget = 40'000;
constexpr int64_t kCommonLayerBudget = 250'000;

int64_t DrawGroups(Random& random, int64_t channels) {
  if (channels == 0 || random.OneIn(2)) return 1;
  if (random.OneIn(2)) return channels;
  int64_t groups = random.Between(1, std::min<int64_t>(channels, 8));
  while (channels % groups != 0) --groups;
  return groups;
}

// Draws the layer that takes most of a CNN's time: 3x3, one group, and strides of 1. Some draws
// differ from it in one respect, which a kernel for that layer must notice.
bool DrawCommonLayer(NodeDraft& draft) {
  const TensorType& x = draft.subject;
  Dims pads(4, 1);
  if (draft.random.OneIn(2))
    std::ranges::generate(pads, [&] { return draft.random.Between(0, 3); });
  const int64_t filters =
      DrawWidth(draft.random, draft.scale * kCommonLayerBudget / (9 * x.elements()));
  Dims kernel(2, 3), strides(2, 1), dilations(2, 1);
  if (const int64_t axis = draft.random.Between(0, 1);
      draft.random.OneIn(3) && x.dim(2 + axis) >= 5) {
    const std::array respects = {&kernel, &strides, &dilations};
    (*respects[draft.random.Between(0, 2)])[axis] = 2;
  }
  draft.AddSubject();
  draft.AddWeight({filters, x.dim(1), kernel[0], kernel[1]});
  if (!draft.random.OneIn(3)) draft.AddWeight({filters});
  draft.Set("pads", pads);
  draft.SetOrDefault("strides", strides, Dims(2, 1));
  draft.SetOrDefault("dilations", dilations, Dims(2, 1));
  return true;
}

bool IsFeatureMap(const TensorType& x) {
  return x.rank() == 4 && x.elements() >= 640 && x.dim(2) >= 3 && x.dim(3) >= 3;
}

template <bool kTransposed>
bool DrawConv(NodeDraft& draft) {
  const TensorType& x = draft.subject;
  if (kTransposed && x.Extent(2, x.rank()) == 0) return false;
  // Few small subjects are feature maps, but most large ones are.
  if (!kTransposed && IsFeatureMap(x) && draft.random.OneIn(4) == (draft.scale > 1))
    return DrawCommonLayer(draft);
  const Dims kernel =
      kTransposed ? DrawTransposedWindow(draft) : DrawWindow(draft, {.empty_windows = true});
  const int64_t groups = DrawGroups(draft.random, x.dim(1));
  int64_t multiplies_per_filter = std::max<int64_t>(x.elements(), 1);
  for (const int64_t extent : kernel) multiplies_per_filter *= extent;
  const bool depthwise = groups > 1 && groups == x.dim(1) && !draft.random.OneIn(4);
  const int64_t affordable = draft.scale * kMultiplyBudget / multiplies_per_filter;
  const int64_t filters =
      depthwise ? 1 : DrawWidth(draft.random, std::min(affordable, 80 / groups));

  Dims weights = kTransposed ? Dims{x.dim(1), filters} : Dims{groups * filters, x.dim(1) / groups};
  weights.insert(weights.end(), kernel.begin(), kernel.end());
  draft.AddSubject();
  draft.AddWeight(weights);
  if (!draft.random.OneIn(3)) draft.AddWeight({groups * filters});
  draft.SetOrDefault("group", groups, 1);
  draft.SetOrDefault("kernel_shape", kernel, kernel);
  return true;
}

ErrorBound BoundConv(const BoundRequest& request) {
  const auto& params = request.params<ConvParams>();
  const TensorType& w = request.inputs[1].type();
  const int64_t taps = w.Extent(2, w.rank());
  ErrorBound bound{ProductSumRoundings(request, params.inputs_per_group * taps) + 3,
                   request.OnAbsoluteInputs()};
  if (request.kernel == winograd::kKernelName) AddWinogradError(request, bound);

  // ONNX does not say whether padding is multiplied by the weights or skipped. That matters only
  // for a weight that is not finite, and only in the channel that it feeds.
  const bool has_padding = params.transposed || HasPadding(params.window);
  const std::vector<double> weights = ToDoubles(request.inputs[1]);
  const int64_t plane = request.output.type().Extent(2, w.rank());
  for (int64_t i = 0; has_padding && i < std::ssize(weights); ++i) {
    if (std::isfinite(weights[i])) continue;
    const int64_t row = i / taps / w.dim(1);
    const int64_t channel =
        params.transposed ? row / params.inputs_per_group * w.dim(1) + i / taps % w.dim(1) : row;
    for (int64_t n = 0; n < params.batch; ++n) {
      std::fill_n(bound.magnitudes.begin() + (n * request.output.dims()[1] + channel) * plane,
                  plane, kUndefined);
    }
  }
  return bound;
}

// As with the weights in BoundConv, a gradient that is not finite may or may not be multiplied by
// the padding.
ErrorBound BoundBackward(const BoundRequest& request) {
  const auto& params = request.params<ConvParams>();
  const TensorType& dy = request.inputs[1].type();
  const int64_t plane = dy.Extent(2, dy.rank()), filter = request.output.elements() / dy.dim(1);
  ErrorBound bound{ProductSumRoundings(request, params.batch * plane) + 3,
                   request.OnAbsoluteInputs()};
  const std::vector<double> gradients = ToDoubles(request.inputs[1]);
  for (int64_t i = 0; HasPadding(params.window) && i < std::ssize(gradients); ++i) {
    if (!std::isfinite(gradients[i]))
      std::fill_n(bound.magnitudes.begin() + i / plane % dy.dim(1) * filter, filter, kUndefined);
  }
  return bound;
}

}  // namespace

void RegisterConvGen(Generators& generators) {
  generators.push_back({.op = kConvBackwardOp, .bound = BoundBackward, .frequency = 0});
  generators.push_back({.op = "Conv",
                        .draw = DrawConv<false>,
                        .bound = BoundConv,
                        .min_rank = 3,
                        .frequency = 16,
                        .sums_an_axis = true});
  generators.push_back({.op = "ConvTranspose",
                        .draw = DrawConv<true>,
                        .bound = BoundConv,
                        .min_rank = 3,
                        .frequency = 8,
                        .sums_an_axis = true});
}

}  // namespace temper
