#include "kernels/common/channel_sums.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/batch_moments/batch_moments.h"
#include "runtime/base/status.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

KernelOr PrepareMoments(const KernelRequest& request) {
  const TensorType& x = request.type(0);
  if (x.dtype() != DType::kFloat32 || x.empty())
    return Unsupported("the input is empty, or not fp32");
  const auto& p = request.params<BatchMomentsParams>();
  KernelTraits traits{request.inputs[0].layout, {KernelTraits::Input::kInLayout}};
  const int64_t inner = traits.layout == Layout::kChannelsLast ? 1 : p.inner;
  const ChannelSums sums(p.count() / inner, p.channels, inner, request.pool, traits);
  return SimpleKernel(
      [sums, count = static_cast<double>(p.count())](const LaunchArgs& args) {
        sums.Run(args, /*centred=*/true, [&](int64_t channel, ChannelSums::Totals totals) {
          const double offset = totals.sum / count;
          args.outputs[0].mutable_data<float>()[channel] =
              static_cast<float>(totals.origin + offset);
          args.outputs[1].mutable_data<float>()[channel] =
              static_cast<float>(std::max(totals.squares / count - offset * offset, 0.0));
        });
        return absl::OkStatus();
      },
      traits);
}

}  // namespace

void RegisterBatchMomentsNative(Registry& registry) {
  registry.AddKernel({kChannelMomentsOp, "native", KernelTier::kTuned, PrepareMoments});
}

}  // namespace temper
