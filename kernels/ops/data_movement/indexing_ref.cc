#include <algorithm>

#include "kernels/common/elements.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/data_movement/indexing.h"
#include "runtime/op/registry.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

// Finds the element of the data that each picked element is.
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

// Of two updates of one element with no reduction, the later wins.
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

// The indices are offsets into the shape that the window gives. A stated shape pads that at the
// ends.
KernelOr PrepareMaxUnpool(const KernelRequest& request) {
  return SimpleKernel([indexed = request.params<TensorType>()](const LaunchArgs& args) {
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

void RegisterIndexingRef(Registry& registry) {
  for (const char* op : {"GatherElements", "GatherND"})
    registry.AddReference(op, PrepareGatherByIndex);
  for (const char* op : {"Scatter", "ScatterElements", "ScatterND"})
    registry.AddReference(op, PrepareScatter);
  registry.AddReference("MaxUnpool", PrepareMaxUnpool);
}

}  // namespace temper
