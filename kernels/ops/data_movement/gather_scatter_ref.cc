#include <algorithm>

#include "kernels/common/elements.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/data_movement/gather_scatter.h"
#include "runtime/op/registry.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

// Maps each element that the indices pick to its offset in the data.
class Picker {
 public:
  Picker(const KernelRequest& request, const TensorType& picked)
      : params_(request.params<IndexingParams>()),
        data_(request.type(0)),
        indices_(request.type(1)),
        picked_(picked),
        strides_(RowMajorStrides(data_.dims())) {}

  template <typename Index>
  absl::Status ForEach(std::span<const Index> indices,
                       absl::FunctionRef<void(int64_t in_data, int64_t in_picked)> visit) const {
    absl::Status status;
    ForEachPosition(picked_.dims(), [&](DimSpan position, int64_t offset) {
      int64_t target = 0;
      const auto step = [&](int axis, int64_t slot) {
        const absl::StatusOr<int64_t> index = NormalizeIndex(Exact(indices[slot]), data_, axis);
        status.Update(index.status());
        target += index.value_or(0) * strides_[axis];
      };
      if (params_.tuples) {
        const int length = static_cast<int>(indices_.dims().back());
        const int64_t slice = data_.Extent(params_.axis + length, data_.rank());
        for (int axis = 0; axis < params_.axis; ++axis) target += position[axis] * strides_[axis];
        for (int i = 0; i < length; ++i) step(params_.axis + i, offset / slice * length + i);
        target += offset % slice;
      } else {
        for (int axis = 0; axis < data_.rank(); ++axis)
          target += axis == params_.axis ? 0 : position[axis] * strides_[axis];
        step(params_.axis, offset);
      }
      if (status.ok()) visit(target, offset);
    });
    return status;
  }

 private:
  static int64_t Exact(int64_t index) { return index; }
  static int64_t Exact(uint64_t index) { return static_cast<int64_t>(index); }
  static int64_t Exact(double index) {
    return static_cast<int64_t>(std::clamp(index, -0x1p62, 0x1p62));
  }

  IndexingParams params_;
  TensorType data_, indices_, picked_;
  Dims strides_;
};

KernelOr PrepareGatherByIndex(const KernelRequest& request) {
  return SimpleKernel([picker = Picker(request, request.output())](const LaunchArgs& args) {
    return picker.ForEach<int64_t>(ToInt64s(args.inputs[1]), [&](int64_t source, int64_t target) {
      CopyElement(args.inputs[0], source, args.outputs[0], target);
    });
  });
}

// Without a reduction, the later of two updates of one element wins.
KernelOr PrepareScatter(const KernelRequest& request) {
  using enum IndexingParams::Reduction;
  const Picker picker(request, request.type(2));
  const IndexingParams::Reduction reduction = request.params<IndexingParams>().reduction;
  if (reduction == kNone) {
    return SimpleKernel([picker](const LaunchArgs& args) {
      std::ranges::copy(args.inputs[0].bytes(), args.outputs[0].mutable_bytes().begin());
      return picker.ForEach<int64_t>(ToInt64s(args.inputs[1]), [&](int64_t target, int64_t source) {
        CopyElement(args.inputs[2], source, args.outputs[0], target);
      });
    });
  }
  return NumericKernel(request, [=, order = Order(request.output().dtype())](const auto& args) {
    std::ranges::copy(args.in[0], args.out[0].begin());
    return picker.ForEach(args.in[1], [&](int64_t target, int64_t source) {
      auto& y = args.out[0][target];
      const auto x = args.in[2][source];
      if (reduction == kAdd) y += x;
      if (reduction == kMul) y *= x;
      if (reduction == kMax || reduction == kMin) y = order.Extreme(reduction == kMax, y, x);
    });
  });
}

KernelOr PrepareGather(const KernelRequest& request) {
  return SimpleKernel([axis = request.params<GatherParams>().axis](const LaunchArgs& args) {
    const Tensor& x = args.inputs[0];
    const int64_t extent = x.type().dim(axis);
    const size_t bytes = x.type().Extent(axis + 1, x.type().rank()) * SizeOf(x.dtype());
    const std::vector<int64_t> indices = ToInt64s(args.inputs[1]);
    auto next = args.outputs[0].mutable_bytes().begin();
    for (int64_t row = 0; row < x.type().Extent(0, axis); ++row) {
      for (const int64_t index : indices) {
        if (index < -extent || index >= extent)
          return Invalid("index ", index, " is out of range for axis ", axis, " of ",
                         x.type().ToString());
        next = std::ranges::copy(
                   x.bytes().subspan((row * extent + (index < 0 ? index + extent : index)) * bytes,
                                     bytes),
                   next)
                   .out;
      }
    }
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterGatherScatterRef(Registry& registry) {
  for (const char* op : {"GatherElements", "GatherND"})
    registry.AddReference(op, PrepareGatherByIndex);
  for (const char* op : {"Scatter", "ScatterElements", "ScatterND"})
    registry.AddReference(op, PrepareScatter);
  registry.AddReference("Gather", PrepareGather);
}

}  // namespace temper
