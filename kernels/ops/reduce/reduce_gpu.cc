#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/ops/reduce/reduce.h"
#include "kernels/ops/reduce/reduce_body.h"

namespace temper {
namespace {

// In the order of ReduceBodyParams::Function.
constexpr auto kReductions = std::to_array<std::string_view>(
    {"ReduceSum", "ReduceMean", "ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum",
     "ReduceLogSumExp", "ReduceProd", "ReduceMax", "ReduceMin"});

KernelOr PrepareReduce(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const auto& reduce = request.params<ReduceParams>();
  Dims reduced = request.type(0).dims();
  const Dims strides = RowMajorStrides(reduced);
  for (size_t axis = 0; axis < reduced.size(); ++axis) reduced[axis] /= reduce.kept[axis];
  const ReduceBodyParams params{
      WalkOver<1>(reduce.kept, {&strides, 1}), WalkOver<1>(reduced, {&strides, 1}), reduce.terms,
      static_cast<ReduceBodyParams::Function>(std::ranges::find(kReductions, request.node.op) -
                                              kReductions.begin())};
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
  for (const std::string_view op : kReductions) AddGpuKernel(registry, op, "gpu", PrepareReduce);
}

}  // namespace temper
