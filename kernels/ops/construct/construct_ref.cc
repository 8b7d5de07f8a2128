#include <algorithm>

#include "kernels/common/elements.h"
#include "kernels/common/simple_kernel.h"
#include "runtime/op/registry.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

KernelOr PrepareRange(const KernelRequest& request) {
  return NumericKernel(request, []<typename Wide>(const WideArgs<Wide>& args) {
    for (size_t i = 0; i < args.out[0].size(); ++i)
      args.out[0][i] = args.in[0][0] + static_cast<Wide>(i) * args.in[2][0];
    return absl::OkStatus();
  });
}

KernelOr PrepareEyeLike(const KernelRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const Tensor one,
                        FromDoubles(TensorType().With(request.output().dtype()), std::array{1.0}));
  return SimpleKernel([one, k = request.Int("k")](const LaunchArgs& args) {
    std::ranges::fill(args.outputs[0].mutable_bytes(), std::byte{0});
    ForEachPosition(args.outputs[0].dims(), [&](DimSpan position, int64_t offset) {
      if (position[1] - position[0] == k) CopyElement(one, 0, args.outputs[0], offset);
    });
    return absl::OkStatus();
  });
}

// An index that is out of range selects no element, as ONNX says.
KernelOr PrepareOneHot(const KernelRequest& request) {
  const int axis = request.params<int>();
  return SimpleKernel([depth = request.output().dim(axis),
                       inner = request.output().Extent(axis + 1, request.output().rank()),
                       from_end = request.opset >= 11](const LaunchArgs& args) {
    const std::vector<double> indices = ToDoubles(args.inputs[0]);
    for (int64_t i = 0; i < args.outputs[0].elements(); ++i) {
      double index = std::trunc(indices[i / inner / depth * inner + i % inner]);
      if (from_end && index < 0) index += static_cast<double>(depth);
      CopyElement(args.inputs[2], index == static_cast<double>(i / inner % depth) ? 1 : 0,
                  args.outputs[0], i);
    }
    return absl::OkStatus();
  });
}

KernelOr PrepareCount(const KernelRequest& request) {
  return RealKernel(request, [](const RealArgs& args) {
    args.out[0][0] =
        static_cast<double>(std::ssize(args.in[0]) - std::ranges::count(args.in[0], 0));
    return absl::OkStatus();
  });
}

KernelOr PrepareNonZero(const KernelRequest& request) {
  return RealKernel(request, [dims = request.type(0).dims(),
                              count = request.output().dim(1)](const RealArgs& args) {
    int64_t found = 0;
    ForEachPosition(dims, [&](DimSpan position, int64_t offset) {
      if (args.in[0][offset] == 0) return;
      for (size_t axis = 0; axis < dims.size(); ++axis)
        args.out[0][axis * count + found] = static_cast<double>(position[axis]);
      ++found;
    });
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterConstructRef(Registry& registry) {
  registry.AddReference("Range", PrepareRange);
  registry.AddReference("EyeLike", PrepareEyeLike);
  registry.AddReference("OneHot", PrepareOneHot);
  registry.AddReference("temper.CountNonZero", PrepareCount);
  registry.AddReference("temper.NonZero", PrepareNonZero);
}

}  // namespace temper
