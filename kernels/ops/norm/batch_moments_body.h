#pragma once

#include "kernels/backends/gpu/element_body.h"

// The GPU kernels of the operators in batch_moments.h.
namespace temper {

struct ChannelMomentsBodyParams {
  int64_t count;  // The elements in one channel.
  int64_t inner;
};

// The gradient of batch normalization sums each piece of a channel, merges the pieces into the
// channel's ChannelGradient, and computes the outputs from that.
struct BatchNormBackwardBodyParams {
  int64_t channels;
  int64_t count;  // The elements in one channel.
  int64_t inner;
  int64_t pieces;  // The pieces in one channel.
  int64_t piece_terms;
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
// Takes the operator's inputs, and writes GradientSums of the shape [channels, pieces].
extern const TypedKernel<BatchNormBackwardBodyParams> kSumGradientPieces;
// Takes those sums, the scale, the mean and the variance, and writes a ChannelGradient for each
// channel.
extern const TypedKernel<BatchNormBackwardBodyParams> kMergeGradientPieces;
// Takes the ChannelGradients, and writes the gradients of the scale and the bias.
extern const TypedKernel<BatchNormBackwardBodyParams> kStoreVectorGradients;
// Takes X, the gradient of Y and the ChannelGradients, and writes the gradient of X.
extern const TypedKernel<BatchNormBackwardBodyParams> kBatchNormBackwardElements;
// NOLINTEND(readability-identifier-naming)

}  // namespace temper
