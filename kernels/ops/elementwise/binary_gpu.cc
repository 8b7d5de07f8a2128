#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/backends/gpu/walks.h"
#include "kernels/common/operator_enum.h"
#include "kernels/common/shapes.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/elementwise/binary.h"
#include "kernels/ops/elementwise/binary_body.h"
#include "runtime/base/status.h"

namespace temper {
namespace {

KernelOr PrepareBinary(const KernelRequest& request) {
  const bool moves = request.type(0).dtype() == DType::kBool && request.node.op != "Equal";
  ABSL_RETURN_IF_ERROR(moves ? RequireGpuData(request) : RequireElements(request));
  if (request.inputs.size() > kMaxElementInputs)
    return Unsupported("the node has more than ", kMaxElementInputs, " inputs");
  const Broadcasting& shapes = request.params<BinaryParams>().shapes;
  std::vector<Dims> strides;
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    if (!moves && !kGpuFloatTypes.contains(request.type(i).dtype()))
      return Unsupported("an operand is ", Name(request.type(i).dtype()));
    strides.push_back(BroadcastStrides(shapes.aligned[i], shapes.dims.size()));
  }
  const BinaryBodyParams params{WalkOver<kMaxElementInputs>(shapes.dims, strides),
                                EnumeratorOf<BinaryBodyParams::Function>(request.node.op),
                                static_cast<int>(strides.size())};
  return SimpleKernel([params](const LaunchArgs& args) {
    ElementOperands operands{.count = args.outputs[0].elements(),
                             .out = {ArrayOf(args.outputs[0])}};
    std::ranges::transform(args.inputs, operands.in, ArrayOf);
    return LaunchOn(args, kCombineElements, params, operands);
  });
}

}  // namespace

void RegisterBinaryGpu(Registry& registry) {
  for (const std::string_view op : OperatorsOf<BinaryBodyParams::Function>())
    AddGpuKernel(registry, op, "gpu", PrepareBinary);
}

}  // namespace temper
