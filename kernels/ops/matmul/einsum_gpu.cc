#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/backends/gpu/walks.h"
#include "kernels/ops/matmul/einsum.h"
#include "kernels/ops/matmul/matmul_body.h"

namespace temper {
namespace {

KernelOr PrepareGpuEinsum(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const auto& p = request.params<EinsumParams>();
  // More operands must be taken in pairs, or else the terms multiply.
  if (request.inputs.size() > 2) return Unsupported("the node has more than two inputs");
  if (CountPositions(p) > kMaxElements) return Unsupported("there are more than 2^40 products");
  if (p.space.size() > kMaxRank) return Unsupported("there are more than ", kMaxRank, " labels");
  Dims kept = p.space, summed = p.space;
  int64_t depth = 1;
  for (size_t label = 0; label < p.space.size(); ++label) {
    (p.output_strides[label] == 0 ? kept : summed)[label] = 1;
    depth *= summed[label];
  }
  const MatMulBodyParams params = {WalkInOrder<3>(kept, p.input_strides, p.output_strides),
                                   WalkOver<2>(summed, p.input_strides), depth, 1, 0};
  return SimpleKernel([params, lanes = LanesFor(depth, request.tuning)](const LaunchArgs& args) {
    return LaunchOn(args, kMatMulElements, params, OperandsOf(args, lanes));
  });
}

}  // namespace

void RegisterEinsumGpu(Registry& registry) {
  AddGpuKernel(registry, "Einsum", "gpu", PrepareGpuEinsum);
}

}  // namespace temper
