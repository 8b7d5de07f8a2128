#include <algorithm>
#include <cmath>

#include "kernels/common/simple_kernel.h"
#include "kernels/ops/norm/lrn.h"
#include "runtime/op/registry.h"

// LRN in fp32. oneDNN's kernels are wrong for large finite inputs: they cube the base before taking
// its fourth root, and one of them slides a single running sum over the channels.
namespace temper {
namespace {

// Normalizes a block that holds all channels, which lie `step` elements apart.
void NormalizeBlock(const LrnParams& p, int64_t step, const float* __restrict x,
                    float* __restrict y) {
  const int64_t size = p.channels * step;
  std::fill_n(y, size, 0.0F);
  const int64_t last = std::min(p.size / 2, p.channels - 1);
  for (int64_t distance = -std::min((p.size - 1) / 2, p.channels - 1); distance <= last;
       ++distance) {
    const int64_t shift = distance * step;
    const int64_t end = std::min(size, size - shift);
    for (int64_t i = std::max<int64_t>(-shift, 0); i < end; ++i)
      y[i] += x[i + shift] * x[i + shift];
  }
  const auto bias = static_cast<float>(p.bias);
  const auto factor = static_cast<float>(p.alpha / static_cast<double>(p.size));
  for (int64_t i = 0; i < size; ++i) {
    const float root = __builtin_elementwise_sqrt(bias + factor * y[i]);
    y[i] = x[i] / (root * __builtin_elementwise_sqrt(root));
  }
}

KernelOr PrepareNativeLrn(const KernelRequest& request) {
  const auto& params = request.params<LrnParams>();
  if (request.output().dtype() != DType::kFloat32 || params.beta != 0.75)
    return Unsupported("the input is not fp32, or beta is not 0.75");
  if (std::min(params.size, params.channels) > request.tuning.longest_sum)
    return Unsupported("the sum over the channels is too long for fp32");
  const Layout layout = request.inputs[0].layout;
  const int64_t step = layout == Layout::kChannelsLast ? 1 : params.inner;
  const auto normalize = [params, step](const LaunchArgs& args) {
    const std::span<const float> x = args.inputs[0].data<float>();
    const std::span<float> y = args.outputs[0].mutable_data<float>();
    const int64_t size = params.channels * step;
    args.pool.ParallelRanges(std::ssize(x) / size, size * int64_t{sizeof(float)},
                             [&](int64_t begin, int64_t end) {
                               for (int64_t block = begin; block < end; ++block)
                                 NormalizeBlock(params, step, &x[block * size], &y[block * size]);
                             });
    return absl::OkStatus();
  };
  return SimpleKernel(normalize, {layout, {KernelTraits::Input::kInLayout}});
}

}  // namespace

void RegisterLrnNative(Registry& registry) {
  registry.AddKernel({"LRN", "native", KernelTier::kTuned, PrepareNativeLrn});
}

}  // namespace temper
