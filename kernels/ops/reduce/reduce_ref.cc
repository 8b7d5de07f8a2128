#include "kernels/common/shapes.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/reduce/reduce.h"
#include "runtime/op/registry.h"
#include "runtime/tensor/strided.h"

namespace temper {
namespace {

// ONNX leaves the mean of nothing open. Ours is NaN, or 0 for integers.
double Mean(double sum, int64_t terms, DType /*dtype*/) { return sum / static_cast<double>(terms); }

uint64_t Mean(uint64_t sum, int64_t terms, DType dtype) {
  if (terms == 0) return 0;
  return kSignedTypes.contains(dtype) ? static_cast<int64_t>(sum) / terms : sum / terms;
}

KernelOr PrepareReduce(const KernelRequest& request) {
  return NumericKernel(
      request, [p = request.params<ReduceParams>(), type = request.type(0)](const auto& args) {
        const auto y = args.out[0];
        StridedCursor target(type.dims(), BroadcastStrides(p.kept, p.kept.size()));
        for (const auto x : args.in[0]) {
          y[target.offset()] += x;
          target.Next();
        }
        if (p.mean) {
          for (auto& sum : y) sum = Mean(sum, p.terms, type.dtype());
        }
        return absl::OkStatus();
      });
}

}  // namespace

void RegisterReduceRef(Registry& registry) {
  registry.AddReference("ReduceSum", PrepareReduce);
  registry.AddReference("ReduceMean", PrepareReduce);
}

}  // namespace temper
