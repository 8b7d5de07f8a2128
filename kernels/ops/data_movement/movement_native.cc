#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>

#include "kernels/common/simple_kernel.h"
#include "kernels/ops/data_movement/movement.h"
#include "runtime/op/registry.h"
#include "runtime/tensor/convert.h"

// Parallel kernels that keep the channels-last layout between convolutions.
namespace temper {
namespace {

KernelOr PrepareNativeConcat(const KernelRequest& request) {
  const TensorType& type = request.output();
  if (type.empty()) return Unsupported("the output is empty");
  const bool any_last = std::ranges::any_of(
      request.inputs, [](const Operand& input) { return input.layout == Layout::kChannelsLast; });
  const Layout layout = any_last ? Layout::kChannelsLast : Layout::kPlain;
  const Dims physical = PhysicalDims(type.dims(), layout);
  const int axis = PhysicalAxis(request.params<AxisParams>().axis, type.rank(), layout);
  const int64_t rows =
      std::accumulate(physical.begin(), physical.begin() + axis, int64_t{1}, std::multiplies());

  const auto concatenate = [rows](const LaunchArgs& args) {
    const std::span<std::byte> y = args.outputs[0].mutable_bytes();
    const int64_t row_bytes = std::ssize(y) / rows;
    args.pool.ParallelRanges(rows, row_bytes, [&](int64_t begin, int64_t end) {
      std::byte* column = y.data();
      for (const Tensor& input : args.inputs) {
        const size_t bytes = input.bytes().size() / rows;
        for (int64_t row = begin; row < end; ++row)
          std::memcpy(column + row * row_bytes, input.bytes().data() + row * bytes, bytes);
        column += bytes;
      }
    });
    return absl::OkStatus();
  };
  return SimpleKernel(concatenate,
                      {layout, std::vector(request.inputs.size(), KernelTraits::Input::kInLayout)});
}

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
  if (request.inputs[0].layout != Layout::kChannelsLast || request.params<AxisParams>().axis != 1)
    return Unsupported("the axis is not the innermost of a channels-last input");
  if (type.dtype() != DType::kFloat32 || request.constant(1) == nullptr ||
      request.type(1).rank() != 1)
    return Unsupported("not fp32 with a constant list of indices");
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
          // Several pixels share the reading of each index.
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

void RegisterMovementNative(Registry& registry) {
  registry.AddKernel({"Concat", "native", KernelTier::kTuned, PrepareNativeConcat});
  registry.AddKernel({"Gather", "native", KernelTier::kTuned, PrepareNativeGather});
}

}  // namespace temper
