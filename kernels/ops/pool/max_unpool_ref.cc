#include <algorithm>

#include "kernels/common/elements.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/pool/max_unpool.h"
#include "runtime/op/registry.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

KernelOr PrepareMaxUnpool(const KernelRequest& request) {
  return SimpleKernel(
      [indexed = request.params<MaxUnpoolParams>().indexed](const LaunchArgs& args) {
        Tensor& y = args.outputs[0];
        const Dims strides = RowMajorStrides(y.dims());
        std::ranges::fill(y.mutable_bytes(), std::byte{0});
        for (int64_t source = 0; int64_t index : ToInt64s(args.inputs[1])) {
          if (index < 0 || index >= indexed.elements())
            return Invalid("index ", index, " is out of range for ", indexed.ToString());
          int64_t target = 0;
          for (int axis = indexed.rank(); axis-- > 0; index /= indexed.dim(axis))
            target += index % indexed.dim(axis) * strides[axis];
          CopyElement(args.inputs[0], source++, y, target);
        }
        return absl::OkStatus();
      });
}

}  // namespace

void RegisterMaxUnpoolRef(Registry& registry) {
  registry.AddReference("MaxUnpool", PrepareMaxUnpool);
}

}  // namespace temper
