#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "kernels/backends/highway/blocks.h"
#include "kernels/backends/highway/indices.h"
#include "kernels/common/elements.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/data_movement/gather_scatter.h"
#include "kernels/ops/data_movement/slice_picker.h"
#include "runtime/op/registry.h"
#include "runtime/tensor/convert.h"
#include "runtime/tensor/layout.h"

// The Gather and Scatter operators as copies of whole slices.
namespace temper {
namespace {

template <int64_t kPixels>
void PickChannels(const float* x, int64_t channels, std::span<const int64_t> sources, float* y) {
  for (const int64_t source : sources) {
    for (int64_t pixel = 0; pixel < kPixels; ++pixel)
      y[pixel * std::ssize(sources)] = x[pixel * channels + source];
    ++y;
  }
}

// Picks channels by a constant list, as a channel shuffle does.
KernelOr PrepareChannelGather(const KernelRequest& request) {
  const TensorType& type = request.type(0);
  if (request.inputs[0].layout != Layout::kChannelsLast || request.params<GatherParams>().axis != 1)
    return Unsupported("the axis is not the innermost of a channels-last input");
  if (type.dtype() != DType::kFloat32 || request.constant(1) == nullptr ||
      request.type(1).rank() != 1)
    return Unsupported("the data are not fp32, or the indices are not a constant list");
  const int64_t channels = type.dim(1);
  std::vector<int64_t> sources = ToInt64s(*request.constant(1));
  for (int64_t& source : sources) {
    if (source < -channels || source >= channels) return Unsupported("an index is out of range");
    if (source < 0) source += channels;
  }
  const auto gather = [channels, sources](const LaunchArgs& args) {
    const float* const x = args.inputs[0].data<float>().data();
    float* const y = args.outputs[0].mutable_data<float>().data();
    const int64_t picks = std::ssize(sources);
    args.pool.ParallelRanges(
        args.inputs[0].elements() / channels, picks * int64_t{sizeof(float)},
        [&](int64_t pixel, int64_t end) {
          // Each index is read once for four pixels.
          for (; pixel + 4 <= end; pixel += 4)
            PickChannels<4>(x + pixel * channels, channels, sources, y + pixel * picks);
          for (; pixel < end; ++pixel)
            PickChannels<1>(x + pixel * channels, channels, sources, y + pixel * picks);
        });
    return absl::OkStatus();
  };
  return SimpleKernel(gather, {Layout::kChannelsLast,
                               {KernelTraits::Input::kInLayout, KernelTraits::Input::kAbsorbed}});
}

KernelOr PrepareSliceGather(const KernelRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const SlicePicker picker, SlicePicker::Create(request));
  return SimpleKernel([picker](const LaunchArgs& args) -> absl::Status {
    ABSL_RETURN_IF_ERROR(picker.Check(args.inputs[1]));
    const std::span<std::byte> y = args.outputs[0].mutable_bytes();
    const int64_t bytes = std::ssize(y) / picker.picks();
    const auto copy = [&](int64_t first, std::span<const int64_t> offsets) {
      GatherSlices(bytes, args.inputs[0].bytes().data(), offsets, &y[first * bytes]);
    };
    args.pool.ParallelRanges(picker.picks(), bytes, [&](int64_t begin, int64_t end) {
      picker.ForEachBlock(args.inputs[1], begin, end, copy);
    });
    return absl::OkStatus();
  });
}

// A channel shuffle keeps its layout.
KernelOr PrepareNativeGather(const KernelRequest& request) {
  KernelOr of_channels = PrepareChannelGather(request);
  return of_channels.ok() ? std::move(of_channels) : PrepareSliceGather(request);
}

// Updates are applied in order, so the later of two for one element wins.
absl::Status ScatterReplacing(const SlicePicker& picker, const LaunchArgs& args) {
  ABSL_RETURN_IF_ERROR(picker.Check(args.inputs[1]));
  const std::span<std::byte> y = args.outputs[0].mutable_bytes();
  OffsetWalk(std::ssize(y), 1).CopyAll(1, args.inputs[0].bytes().data(), y.data(), args.pool);
  const std::span<const std::byte> updates = args.inputs[2].bytes();
  const size_t bytes = updates.size() / picker.picks();
  picker.ForEachBlock(args.inputs[1], 0, picker.picks(),
                      [&](int64_t first, std::span<const int64_t> offsets) {
                        ScatterSlices(bytes, &updates[first * bytes], offsets, y.data());
                      });
  return absl::OkStatus();
}

// Applies the updates to `totals`, which are as wide as the reference kernel's.
template <typename T, typename Wide>
void ReduceUpdates(const SlicePicker& picker, IndexingParams::Reduction reduction,
                   const LaunchArgs& args, std::byte* wide) {
  using enum IndexingParams::Reduction;
  const std::span totals(reinterpret_cast<Wide*>(wide), args.inputs[0].elements());
  const int64_t slice = picker.slice_elements();
  const auto scatter = [&](auto combine) {
    picker.ForEachBlock(args.inputs[1], 0, picker.picks(),
                        [&](int64_t first, std::span<const int64_t> offsets) {
                          const T* update = &args.inputs[2].data<T>()[first * slice];
                          for (const int64_t offset : offsets) {
                            for (Wide& total : totals.subspan(offset * slice, slice))
                              total = combine(total, static_cast<Wide>(*update++));
                          }
                        });
  };
  if (reduction == kAdd) {
    scatter(std::plus());
  } else {
    scatter([&, order = Order(DTypeOf<T>())](Wide total, Wide x) {
      return reduction == kMul ? total * x : order.Extreme(reduction == kMax, total, x);
    });
  }
}

// Floats are totaled in double in scratch memory, so that each result is rounded once.
absl::Status ScatterReducing(const SlicePicker& picker, IndexingParams::Reduction reduction,
                             const LaunchArgs& args) {
  ABSL_RETURN_IF_ERROR(picker.Check(args.inputs[1]));
  const Tensor& x = args.inputs[0];
  std::byte* const y = args.outputs[0].mutable_bytes().data();
  if (x.dtype() == DType::kInt64) {
    std::ranges::copy(x.bytes(), y);
    ReduceUpdates<int64_t, uint64_t>(picker, reduction, args, y);
  } else {
    std::byte* const totals = args.scratch.data();
    ConvertInParallel(DType::kFloat32, x.bytes().data(), DType::kFloat64, totals, x.elements(),
                      args.pool);
    ReduceUpdates<float, double>(picker, reduction, args, totals);
    ConvertInParallel(DType::kFloat64, totals, DType::kFloat32, y, x.elements(), args.pool);
  }
  return absl::OkStatus();
}

KernelOr PrepareNativeScatter(const KernelRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const SlicePicker picker, SlicePicker::Create(request));
  const IndexingParams::Reduction reduction = request.params<IndexingParams>().reduction;
  if (reduction == IndexingParams::Reduction::kNone)
    return SimpleKernel(
        [picker](const LaunchArgs& args) { return ScatterReplacing(picker, args); });
  const DType dtype = request.output().dtype();
  if (dtype != DType::kFloat32 && dtype != DType::kInt64)
    return Unsupported("it reduces elements that are ", Name(dtype));
  return SimpleKernel(
      [=](const LaunchArgs& args) { return ScatterReducing(picker, reduction, args); },
      {.scratch_bytes = IsFloat(dtype) ? 2 * request.output().bytes() : 0});
}

}  // namespace

void RegisterGatherScatterNative(Registry& registry) {
  registry.AddKernel({"Gather", "native", KernelTier::kTuned, PrepareNativeGather});
  for (const char* op : {"GatherElements", "GatherND"})
    registry.AddKernel({op, "native", KernelTier::kTuned, PrepareSliceGather});
  for (const char* op : {"Scatter", "ScatterElements", "ScatterND"})
    registry.AddKernel({op, "native", KernelTier::kTuned, PrepareNativeScatter});
}

}  // namespace temper
