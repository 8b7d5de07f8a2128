#pragma once

#include "kernels/backends/gpu/term_pieces.h"
#include "kernels/ops/norm/moments_body.h"

// The GPU kernels of the operators in batch_moments.h. Each operator first makes a SumPair for each
// piece of a channel, and then merges those.
namespace temper {

struct ChannelBodyParams {
  // Returns the offset of a channel's `i`th element.
  TEMPER_HOST_DEVICE int64_t At(int64_t channel, int64_t i) const {
    const int64_t position = inner.TakeRemainder(i);
    return (i * pieces.outputs.value() + channel) * inner.value() + position;
  }

  TermPieces pieces;  // Its outputs are the channels.
  Divisor inner;
  double epsilon;
};

struct ChannelGradient {
  double mean;
  double inverse_deviation;
  double scale;
  double of_scale;  // These two are the gradients of the scale and the bias.
  double of_bias;
};

// NOLINTBEGIN(readability-identifier-naming)
// Takes X, and writes the pieces' sums.
extern const TypedKernel<ChannelBodyParams> kSumMomentPieces;
// Takes those sums and X, and writes the means and the variances.
extern const TypedKernel<ChannelBodyParams> kMergeMomentPieces;

// Takes the inputs of the gradient's operator, and writes the pieces' sums.
extern const TypedKernel<ChannelBodyParams> kSumGradientPieces;
// Takes those sums, the scale, the mean and the variance. Writes a ChannelGradient for each
// channel, and the gradients of the scale and the bias.
extern const TypedKernel<ChannelBodyParams> kMergeGradientPieces;
// Takes X, the gradient of Y and the ChannelGradients, and writes the gradient of X.
extern const TypedKernel<ChannelBodyParams> kBatchNormBackwardElements;
// NOLINTEND(readability-identifier-naming)

}  // namespace temper
