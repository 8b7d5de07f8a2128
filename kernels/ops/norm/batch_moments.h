#pragma once

#include "runtime/op/op_def.h"

namespace temper {

// Two internal operators for normalizing an input by its own mean and variance. Both see the input
// as [batch, channels, inner]. Their per-channel vectors have the type StatisticsOf(dtype).

// Gives each channel's mean and variance.
inline constexpr std::string_view kChannelMomentsOp = "temper.ChannelMoments";

// Takes X, the gradient of Y, the scale, the mean and the variance. Gives the gradients of X, the
// scale and the bias.
inline constexpr std::string_view kBatchNormBackwardOp = "temper.BatchNormBackward";

// The parameters of both operators.
struct BatchMomentsParams {
  // The number of elements in one channel.
  int64_t count() const { return batch * inner; }
  // Returns the offset of a channel's element `index`, in the plain layout.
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

// Resolves a training.BatchNorm node as ONNX's BatchNormalization in training mode, and fails as
// that does.
absl::StatusOr<Resolved> ResolveAsOnnx(const NodeContext& context, const Registry& registry);

}  // namespace temper
