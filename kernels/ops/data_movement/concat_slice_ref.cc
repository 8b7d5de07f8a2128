#include <algorithm>

#include "kernels/common/simple_kernel.h"
#include "kernels/ops/data_movement/concat_slice.h"
#include "runtime/op/registry.h"
#include "runtime/tensor/strided.h"

namespace temper {
namespace {

// Returns the bytes of one slice that spans the axes from `axis` on.
size_t RowBytes(const TensorType& type, int axis) {
  return type.Extent(axis, type.rank()) * SizeOf(type.dtype());
}

KernelOr PrepareConcat(const KernelRequest& request) {
  return SimpleKernel([axis = request.params<AxisParams>().axis](const LaunchArgs& args) {
    auto next = args.outputs[0].mutable_bytes().begin();
    for (int64_t row = 0; row < args.outputs[0].type().Extent(0, axis); ++row) {
      for (const Tensor& input : args.inputs) {
        const size_t bytes = RowBytes(input.type(), axis);
        next = std::ranges::copy(input.bytes().subspan(row * bytes, bytes), next).out;
      }
    }
    return absl::OkStatus();
  });
}

KernelOr PrepareSplit(const KernelRequest& request) {
  return SimpleKernel([axis = request.params<AxisParams>().axis,
                       parts = request.resolved.outputs](const LaunchArgs& args) {
    std::span<const std::byte> rest = args.inputs[0].bytes();
    for (size_t row = 0; !rest.empty(); ++row) {
      for (size_t i = 0; i < parts.size(); ++i) {
        const size_t bytes = RowBytes(parts[i], axis);
        if (args.outputs[i].present())
          std::ranges::copy(rest.first(bytes),
                            args.outputs[i].mutable_bytes().subspan(row * bytes, bytes).begin());
        rest = rest.subspan(bytes);
      }
    }
    return absl::OkStatus();
  });
}

KernelOr PrepareStrided(const KernelRequest& request) {
  return SimpleKernel([p = request.params<StridedParams>()](const LaunchArgs& args) {
    Tensor& y = args.outputs[0];
    const size_t size = SizeOf(y.dtype());
    CopyStrided(y.dims(), p.strides, size, &args.inputs[0].bytes()[p.first * size],
                y.mutable_bytes().data());
    return absl::OkStatus();
  });
}

KernelOr PrepareReorder(const KernelRequest& request) {
  const Layout from = request.inputs[0].layout;
  return SimpleKernel(
      [from](const LaunchArgs& args) {
        SwitchLayout(args.inputs[0].type(), from, args.inputs[0].bytes().data(),
                     args.outputs[0].mutable_bytes().data());
        return absl::OkStatus();
      },
      {.layout = Other(from)});
}

}  // namespace

void RegisterConcatSliceRef(Registry& registry) {
  registry.AddReference("Concat", PrepareConcat);
  registry.AddReference("Split", PrepareSplit);
  registry.AddReference("Slice", PrepareStrided);
  registry.AddReference("Transpose", PrepareStrided);
  registry.AddReference(kReorderOp, PrepareReorder);
}

}  // namespace temper
