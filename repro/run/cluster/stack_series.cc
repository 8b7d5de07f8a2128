#include "repro/run/cluster/stack_series.h"

#include <numeric>

#include "repro/oracles/test_data.h"
#include "runtime/serve/served_model.h"

namespace temper {

Verdict CheckStacksOfEachSize(const std::shared_ptr<Runtime>& runtime, const Graph& graph,
                              Session& alone, std::span<const TensorMap> requests, Random& random) {
  ABSL_ASSIGN_OR_RETURN(
      const auto model,
      ServedModel::Create(runtime, graph, {.kernels = KernelTier::kReference}, nullptr));
  std::vector<std::vector<Tensor>> expected;
  for (const TensorMap& request : requests) {
    absl::StatusOr<std::vector<Tensor>> outputs = alone.Run(request);
    // The server stacks neither of these.
    if (IsBadInput(outputs.status()) || model->RowsOf(request) == 0) return std::nullopt;
    ABSL_ASSIGN_OR_RETURN(expected.emplace_back(), std::move(outputs));
  }
  std::vector<size_t> sizes(requests.size() - 1);
  std::iota(sizes.begin(), sizes.end(), 2);
  if (random.OneIn(2)) random.Shuffle(sizes);
  for (const size_t size : sizes) {
    const auto stacked = model->RunStacked(requests.first(size), absl::InfiniteDuration());
    // The server then runs each request alone.
    if (!stacked.ok()) continue;
    for (size_t request = 0; request < size; ++request) {
      for (size_t i = 0; i < expected[request].size(); ++i) {
        if (const auto difference =
                FindDifference(expected[request][i], (*stacked)[request][i], {1e-6, 0}))
          return Finding{"server: wrong rows", absl::StrCat("request ", request, " of ", size,
                                                            ", output ", i, ": ", *difference)};
      }
    }
  }
  return std::nullopt;
}

}  // namespace temper
