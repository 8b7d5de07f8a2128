// ReduceSum where the kept axes are adjacent, as in the gradient of a bias.

#include "kernels/backends/highway/channel_sums.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/reduce/reduce.h"
#include "runtime/base/status.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

KernelOr PrepareColumnSums(const KernelRequest& request) {
  const TensorType& x = request.type(0);
  if (x.dtype() != DType::kFloat32 || x.empty())
    return Unsupported("the input is empty, or not fp32");
  const Dims& kept = request.params<ReduceParams>().kept;
  const int64_t channels = request.output().elements();
  const int axis = static_cast<int>(
      std::ranges::find_if(kept, [](int64_t dim) { return dim > 1; }) - kept.begin());
  int end = axis;
  while (end < x.rank() && kept[end] == x.dim(end)) ++end;
  if (channels == 1 || x.Extent(axis, end) != channels ||
      x.Extent(0, axis) * (axis == 1 ? x.Extent(end, x.rank()) : 1) == 1)
    return Unsupported("the kept axes are not one adjacent run, or are the leading axes");
  const bool is_last =
      request.inputs[0].layout == Layout::kChannelsLast && axis == 1 && x.dim(1) == channels;
  KernelTraits traits{is_last ? Layout::kChannelsLast : Layout::kPlain,
                      {KernelTraits::Input::kInLayout}};
  const ChannelSums sums(
      ChannelShape::Of(x.elements(), channels, x.Extent(end, x.rank()), traits.layout), request,
      traits);

  return SimpleKernel(
      [sums](const LaunchArgs& args) {
        const std::span<float> y = args.outputs[0].mutable_data<float>();
        const ChannelSums::Term elements = {args.inputs[0].data<float>().data()};
        sums.Run(elements, elements, args.scratch, args.pool,
                 [&](int64_t channel, ChannelSums::Totals totals) {
                   y[channel] = static_cast<float>(totals.sum);
                 });
        return absl::OkStatus();
      },
      traits);
}

}  // namespace

void RegisterReduceNative(Registry& registry) {
  registry.AddKernel({"ReduceSum", "native", KernelTier::kTuned, PrepareColumnSums});
}

}  // namespace temper
