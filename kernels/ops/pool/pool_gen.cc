#include "kernels/ops/pool/pool.h"
#include "kernels/testing/generator.h"
#include "kernels/testing/partner_draft.h"
#include "kernels/testing/window_draft.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

// ONNX gives no value to a window that holds only padding, so none is drawn.
bool DrawPool(NodeDraft& draft, int dilations_since, int ceil_mode_since = 10) {
  if (draft.subject.Extent(2, draft.subject.rank()) == 0) return false;
  draft.AddSubject();
  // Models also pool with one window that covers all or much of the input.
  if (draft.random.OneIn(10)) {
    Dims kernel(draft.subject.dims().begin() + 2, draft.subject.dims().end());
    for (int64_t& extent : kernel)
      extent = std::max<int64_t>(extent - draft.random.Between(0, 2), 1);
    draft.Set("kernel_shape", kernel);
    return true;
  }
  draft.Set("kernel_shape", DrawWindow(draft, {.dilations = draft.opset >= dilations_since,
                                               .ceil_mode = draft.opset >= ceil_mode_since}));
  return true;
}

bool DrawMaxPool(NodeDraft& draft) {
  if (draft.opset >= 8 && draft.random.OneIn(3)) {
    draft.outputs = 2;
    draft.Flag("storage_order", 3);
  }
  return DrawPool(draft, 10);
}

bool DrawAveragePool(NodeDraft& draft) {
  if (draft.opset >= 7) draft.Flag("count_include_pad", 2);
  return DrawPool(draft, 19);
}

template <bool kGlobal>
bool DrawLpPool(NodeDraft& draft) {
  draft.SetOrDefault("p", draft.random.Between(1, 3), 2);
  return draft.opset >= 2 && (kGlobal ? DrawAlone(draft) : DrawPool(draft, 18, 18));
}

ErrorBound BoundAverage(const BoundRequest& request) {
  int64_t terms = 1;
  for (const WindowAxis& axis : request.params<PoolParams>().window) terms *= axis.kernel;
  return {SumRoundings(request, terms) + 2, request.OnAbsoluteInputs()};
}

// ONNX does not say which of several maxima gets the gradient. A NaN is the maximum of its window.
ErrorBound BoundMaxBackward(const BoundRequest& request) {
  const std::vector<double> x = ToDoubles(request.inputs[0]),
                            dy = FiniteMagnitudes(request.inputs[2]);
  const int64_t planes = request.output.type().Extent(0, 2);
  ErrorBound bound{BoundAverage(request).roundings, std::vector<double>(x.size())};
  ForEachWindow(request.params<PoolParams>().window, [&](const WindowView& view) {
    for (int64_t plane = 0; plane < planes; ++plane) {
      const auto at = [&](const Tap& tap) { return plane * std::ssize(x) / planes + tap.input; };
      double largest = -std::numeric_limits<double>::infinity();
      for (const Tap& tap : view.taps)
        largest = std::isnan(x[at(tap)]) ? x[at(tap)] : std::max(largest, x[at(tap)]);
      const auto is_chosen = [&](const Tap& tap) -> bool {
        return std::isnan(x[at(tap)]) || x[at(tap)] == largest;
      };
      const bool is_certain = std::ranges::count_if(view.taps, is_chosen) == 1;
      for (const Tap& tap : view.taps) {
        if (is_chosen(tap))
          bound.magnitudes[at(tap)] +=
              is_certain ? dy[plane * std::ssize(dy) / planes + view.output] : kUndefined;
      }
    }
  });
  return bound;
}

}  // namespace

void RegisterPoolGen(Generators& generators) {
  generators.push_back({.op = kMaxPoolBackwardOp, .bound = BoundMaxBackward, .frequency = 0});
  generators.push_back({.op = kAveragePoolBackwardOp, .bound = BoundAverage, .frequency = 0});
  generators.push_back({.op = "MaxPool",
                        .draw = DrawMaxPool,
                        .min_rank = 3,
                        .compares_values = true,
                        .frequency = 8});
  generators.push_back({.op = "AveragePool",
                        .draw = DrawAveragePool,
                        .bound = BoundAverage,
                        .min_rank = 3,
                        .frequency = 8,
                        .sums_an_axis = true});
  generators.push_back({.op = "GlobalAveragePool",
                        .draw = DrawAlone,
                        .bound = BoundAverage,
                        .min_rank = 3,
                        .sums_an_axis = true});
  generators.push_back({.op = "GlobalMaxPool",
                        .draw = DrawAlone,
                        .min_rank = 3,
                        .compares_values = true,
                        .frequency = 1});
  generators.push_back({.op = "LpPool",
                        .draw = DrawLpPool<false>,
                        .bound = BoundAverage,
                        .min_rank = 3,
                        .frequency = 1});
  generators.push_back({.op = "GlobalLpPool",
                        .draw = DrawLpPool<true>,
                        .bound = BoundAverage,
                        .min_rank = 3,
                        .frequency = 1});
}

}  // namespace temper
