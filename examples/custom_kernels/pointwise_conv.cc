// A kernel for an operator that Temper already has. Temper's generator and reference kernel test
// it.

#include <algorithm>
#include <cstring>

#include "my_kernels.h"

#include "kernels/common/simple_kernel.h"
#include "kernels/ops/conv/conv.h"
#include "runtime/base/status.h"

namespace example {
namespace {

constexpr int64_t kLanes = 4;
using Floats = float __attribute__((ext_vector_type(kLanes)));

// Computes one output channel, as a weighted sum of the `channels` planes of `x`.
void MixPlanes(const float* x, const float* weights, float bias, int64_t channels, int64_t plane,
               float* y) {
  for (int64_t at = 0; at < plane; at += kLanes) {
    const size_t bytes = std::min(kLanes, plane - at) * sizeof(float);
    Floats sum = bias;
    for (int64_t channel = 0; channel < channels; ++channel) {
      Floats part = 0;
      std::memcpy(&part, x + channel * plane + at, bytes);
      sum += weights[channel] * part;
    }
    std::memcpy(y + at, &sum, bytes);
  }
}

bool IsPointwise(const temper::WindowAxis& axis) {
  return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.pad_end == 0;
}

temper::KernelOr Prepare(const temper::KernelRequest& request) {
  const auto& params = request.params<temper::ConvParams>();
  if (request.output().dtype() != temper::DType::kFloat32 || params.groups != 1 ||
      !std::ranges::all_of(params.window, IsPointwise))
    return temper::Unsupported("it is no pointwise convolution in fp32");
  if (!request.node.epilogue.empty()) return temper::Unsupported("something is fused onto it");

  const int64_t plane = request.output().Extent(2, request.output().rank());
  const int64_t channels = params.inputs_per_group, filters = params.outputs_per_group;
  return temper::SimpleKernel(
      [=, batch = params.batch, has_bias = request.has_input(2)](const temper::LaunchArgs& args) {
        const float* const x = args.inputs[0].data<float>().data();
        const float* const weights = args.inputs[1].data<float>().data();
        float* const y = args.outputs[0].mutable_data<float>().data();
        for (int64_t row = 0; row < batch * filters; ++row) {
          const int64_t filter = row % filters;
          MixPlanes(x + row / filters * channels * plane, weights + filter * channels,
                    has_bias ? args.inputs[2].data<float>()[filter] : 0, channels, plane,
                    y + row * plane);
        }
        return absl::OkStatus();
      });
}

}  // namespace

void RegisterPointwiseConv(temper::Registry& registry) {
  registry.AddKernel({"Conv", "pointwise", temper::KernelTier::kTuned, Prepare});
}

}  // namespace example
