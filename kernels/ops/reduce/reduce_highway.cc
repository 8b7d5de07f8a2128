#include "kernels/backends/highway/row_sums.h"
#include "kernels/backends/highway/target.h"
#include "kernels/ops/reduce/reduce.h"
#include "runtime/base/status.h"

namespace temper {
namespace {

KernelOr PrepareRowSums(const KernelRequest& request) {
  const auto& params = request.params<ReduceParams>();
  const Dims& dims = request.type(0).dims();
  if (!std::all_of(std::ranges::mismatch(params.kept, dims).in1, params.kept.end(),
                   [](int64_t dim) { return dim == 1; }))
    return Unsupported("the reduced axes are not the trailing axes");
  return RowSumKernel(request, params.terms, params.mean ? static_cast<double>(params.terms) : 1);
}

}  // namespace

void RegisterReduceHighway(Registry& registry) {
  for (const char* op : {"ReduceSum", "ReduceMean"}) AddHighwayKernel(registry, op, PrepareRowSums);
}

}  // namespace temper
