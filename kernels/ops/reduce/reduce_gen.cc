#include <cmath>

#include "kernels/ops/reduce/reduce.h"
#include "kernels/testing/generator.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

template <int kAxesInputSince>
bool DrawReduce(NodeDraft& draft) {
  const int rank = draft.subject.rank();
  Dims axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (draft.random.OneIn(3)) axes.push_back(draft.Spell(axis, rank));
  }
  draft.random.Shuffle(axes);
  draft.AddSubject();
  const bool as_input = draft.opset >= kAxesInputSince;
  if (!axes.empty() || (as_input && draft.random.OneIn(2)))
    draft.SetList("axes", axes, kAxesInputSince);
  draft.Flag("keepdims", 2, true);
  if (as_input) draft.Flag("noop_with_empty_axes", 3);
  return true;
}

double Roundings(const BoundRequest& request) {
  return SumRoundings(request, request.params<ReduceParams>().terms);
}

ErrorBound BoundReduce(const BoundRequest& request) {
  return {Roundings(request) + 1, request.OnAbsoluteInputs()};
}

ErrorBound BoundProduct(const BoundRequest& request) {
  return {static_cast<double>(request.params<ReduceParams>().terms)};
}

// The logarithm turns the sum's relative error, which grows as the terms cancel, into an absolute
// error.
ErrorBound BoundLogSum(const BoundRequest& request) {
  ErrorBound bound{Roundings(request) + 8, request.OnAbsoluteInputs()};
  const std::vector<double> y = ToDoubles(request.output);
  for (size_t i = 0; i < y.size(); ++i)
    bound.magnitudes[i] =
        std::isfinite(y[i]) ? std::exp(bound.magnitudes[i] - y[i]) + std::abs(y[i]) : 0;
  return bound;
}

ErrorBound BoundLogSumExp(const BoundRequest& request) {
  return BoundLogarithm(request.output, Roundings(request) + 8);
}

}  // namespace

void RegisterReduceGen(Generators& generators) {
  generators.push_back({.op = "ReduceSum",
                        .draw = DrawReduce<13>,
                        .bound = BoundReduce,
                        .pinned_inputs = 0b10,
                        .sums_an_axis = true});
  generators.push_back({.op = "ReduceMean",
                        .draw = DrawReduce<18>,
                        .bound = BoundReduce,
                        .pinned_inputs = 0b10,
                        .sums_an_axis = true});
  using Row = std::pair<const char*, decltype(Generator::bound)>;
  for (const auto& [op, bound] : {Row("ReduceL1", BoundReduce),
                                  {"ReduceL2", BoundReduce},
                                  {"ReduceSumSquare", BoundReduce},
                                  {"ReduceLogSum", BoundLogSum},
                                  {"ReduceLogSumExp", BoundLogSumExp},
                                  {"ReduceProd", BoundProduct},
                                  {"ReduceMax", nullptr},
                                  {"ReduceMin", nullptr}})
    generators.push_back({.op = op,
                          .draw = DrawReduce<18>,
                          .bound = bound,
                          .pinned_inputs = 0b10,
                          .compares_values = true,
                          .frequency = 1});
}

}  // namespace temper
