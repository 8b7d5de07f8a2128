#pragma once

#include "kernels/backends/gpu/element_body.h"

namespace temper {

struct ChannelMomentsBodyParams {
  int64_t count;  // Of one channel.
  int64_t inner;
};

// The gradient of batch normalisation sums each piece of a channel, merges the pieces into the
// channel's ChannelGradient, and computes the outputs from that.
struct BatchNormBackwardBodyParams {
  static constexpr int64_t kPieceTerms = 256;

  int64_t channels;
  int64_t count;  // Of one channel.
  int64_t inner;
  int64_t pieces;  // Of one channel.
  double epsilon;
};

struct GradientSums {
  double scale = 0;
  double bias = 0;
};

struct ChannelGradient {
  double mean;
  double inverse_deviation;
  double scale;
  GradientSums sums;
};

// NOLINTBEGIN(readability-identifier-naming)
extern const TypedKernel<ChannelMomentsBodyParams> kChannelMomentsElements;
// From the operator's inputs to GradientSums of the shape [channels, pieces].
extern const TypedKernel<BatchNormBackwardBodyParams> kSumGradientPieces;
// From those, the scale, the mean and the variance to a ChannelGradient for each channel.
extern const TypedKernel<BatchNormBackwardBodyParams> kMergeGradientPieces;
// From the ChannelGradients to the gradients of the scale and the bias.
extern const TypedKernel<BatchNormBackwardBodyParams> kStoreVectorGradients;
// From X, the gradient of Y and the ChannelGradients to the gradient of X.
extern const TypedKernel<BatchNormBackwardBodyParams> kBatchNormBackwardElements;
// NOLINTEND(readability-identifier-naming)

}  // namespace temper
