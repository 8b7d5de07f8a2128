#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/common/operator_enum.h"
#include "kernels/ops/reduce/reduce.h"
#include "kernels/ops/reduce/reduce_body.h"

namespace temper {
namespace {

KernelOr PrepareReduce(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const auto& reduce = request.params<ReduceParams>();
  Dims reduced = request.type(0).dims();
  const Dims strides = RowMajorStrides(reduced);
  for (size_t axis = 0; axis < reduced.size(); ++axis) reduced[axis] /= reduce.kept[axis];
  const ReduceBodyParams params{WalkOver<1>(reduce.kept, {&strides, 1}),
                                WalkOver<1>(reduced, {&strides, 1}), reduce.terms,
                                EnumeratorOf<ReduceBodyParams::Function>(request.node.op)};
  return SimpleKernel(
      [params](const LaunchArgs& args) {
        return LaunchOn(
            args, kReduceElements, params,
            {args.outputs[0].elements(), {ArrayOf(args.inputs[0])}, {ArrayOf(args.outputs[0])}});
      },
      ReadsFirstInput(request));
}

}  // namespace

void RegisterReduceGpu(Registry& registry) {
  for (const std::string_view op : OperatorsOf<ReduceBodyParams::Function>())
    AddGpuKernel(registry, op, "gpu", PrepareReduce);
}

}  // namespace temper
