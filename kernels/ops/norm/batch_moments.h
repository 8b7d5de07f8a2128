#pragma once

#include "runtime/op/op_def.h"

namespace temper {

// What normalisation by an input's own statistics is made of. Both operators see it as
// [batch, channels, inner]. Vectors are fp32, or for an input in double, double.

// Gives each channel's mean and variance.
inline constexpr std::string_view kChannelMomentsOp = "temper.ChannelMoments";

// Takes X, the gradient of Y, the scale and those moments. Gives the gradients of X, the scale and
// the bias.
inline constexpr std::string_view kBatchNormBackwardOp = "temper.BatchNormBackward";

struct BatchMomentsParams {
  int64_t count() const { return batch * inner; }
  // Of a channel's element `index`, in the plain layout.
  int64_t At(int64_t channel, int64_t index) const {
    return (index / inner * channels + channel) * inner + index % inner;
  }

  int64_t batch;
  int64_t channels;
  int64_t inner;
  double epsilon;
};

inline DType StatisticsOf(DType dtype) {
  return dtype == DType::kFloat64 ? dtype : DType::kFloat32;
}

// For a "training.BatchNorm": what ONNX's operator makes of it in training mode.
absl::StatusOr<Resolved> ResolveAsOnnx(const NodeContext& context, const Registry& registry);

}  // namespace temper
