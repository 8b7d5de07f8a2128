#include <span>
#include <vector>

#include "kernels/common/simple_kernel.h"
#include "kernels/ops/data_movement/gather_scatter.h"
#include "runtime/op/registry.h"
#include "runtime/tensor/convert.h"

// A parallel Gather that keeps the channels-last layout between convolutions.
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
KernelOr PrepareNativeGather(const KernelRequest& request) {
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

}  // namespace

void RegisterGatherScatterNative(Registry& registry) {
  registry.AddKernel({"Gather", "native", KernelTier::kTuned, PrepareNativeGather});
}

}  // namespace temper
