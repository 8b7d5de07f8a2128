#include "kernels/backends/gpu/reduction.h"
#include "kernels/common/operator_enum.h"
#include "kernels/ops/reduce/reduce.h"

namespace temper {
namespace {

KernelOr PrepareReduce(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  return GpuReduction(request, request.params<ReduceParams>().kept,
                      EnumeratorOf<ReduceBodyParams::Function>(request.node.op));
}

}  // namespace

void RegisterReduceGpu(Registry& registry) {
  for (const std::string_view op : OperatorsOf<ReduceBodyParams::Function>())
    AddGpuKernel(registry, op, "gpu", PrepareReduce);
}

}  // namespace temper
