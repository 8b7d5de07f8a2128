#include "kernels/ops/norm/batch_moments_body.h"

namespace temper {
namespace {

TEMPER_HOST_DEVICE void ChannelMomentsElement(const ElementOperands& operands,
                                              const ChannelMomentsBodyParams& p, int64_t channel) {
  const auto at = [&](int64_t i) -> double {
    return LoadFloat(operands.in[0],
                     (i / p.inner * operands.count + channel) * p.inner + i % p.inner);
  };
  // The sum is of the distances from the first element, so that a constant channel of any length
  // has a variance of exactly 0.
  const double origin = fabs(at(0)) < HUGE_VAL ? at(0) : 0;
  double sum = 0, squares = 0;
  for (int64_t i = 0; i < p.count; ++i) sum += at(i) - origin;
  const double mean = origin + sum / static_cast<double>(p.count);
  for (int64_t i = 0; i < p.count; ++i) squares += (at(i) - mean) * (at(i) - mean);
  StoreFloat(operands.out[0], channel, static_cast<float>(mean));
  StoreFloat(operands.out[1], channel, static_cast<float>(squares / static_cast<double>(p.count)));
}

TEMPER_HOST_DEVICE void SumGradientPiece(const ElementOperands& operands,
                                         const BatchNormBackwardBodyParams& p, int64_t index) {
  const int64_t channel = index / p.pieces;
  const int64_t begin = index % p.pieces * p.piece_terms;
  const int64_t end = Smaller(begin + p.piece_terms, p.count);
  const double mean = LoadFloat(operands.in[3], channel);
  const double inverse_deviation = 1 / sqrt(LoadFloat(operands.in[4], channel) + p.epsilon);
  GradientSums sums;
  for (int64_t i = begin; i < end; ++i) {
    const int64_t offset = (i / p.inner * p.channels + channel) * p.inner + i % p.inner;
    const double dy = LoadFloat(operands.in[1], offset);
    sums.scale += dy * ((LoadFloat(operands.in[0], offset) - mean) * inverse_deviation);
    sums.bias += dy;
  }
  ElementAt<GradientSums>(operands.out[0], index) = sums;
}

TEMPER_HOST_DEVICE void MergeGradientPieces(const ElementOperands& operands,
                                            const BatchNormBackwardBodyParams& p, int64_t channel) {
  GradientSums sums;
  for (int64_t piece = 0; piece < p.pieces; ++piece) {
    const auto& part = ElementAt<GradientSums>(operands.in[0], channel * p.pieces + piece);
    sums.scale += part.scale;
    sums.bias += part.bias;
  }
  ElementAt<ChannelGradient>(operands.out[0], channel) = {
      LoadFloat(operands.in[2], channel), 1 / sqrt(LoadFloat(operands.in[3], channel) + p.epsilon),
      LoadFloat(operands.in[1], channel), sums};
}

TEMPER_HOST_DEVICE void StoreVectorGradients(const ElementOperands& operands,
                                             const BatchNormBackwardBodyParams& /*p*/,
                                             int64_t channel) {
  const GradientSums& sums = ElementAt<ChannelGradient>(operands.in[0], channel).sums;
  StoreFloat(operands.out[0], channel, static_cast<float>(sums.scale));
  StoreFloat(operands.out[1], channel, static_cast<float>(sums.bias));
}

TEMPER_HOST_DEVICE void BatchNormBackwardElement(const ElementOperands& operands,
                                                 const BatchNormBackwardBodyParams& p,
                                                 int64_t index) {
  const auto& channel = ElementAt<ChannelGradient>(operands.in[2], index / p.inner % p.channels);
  const double normalized =
      (LoadFloat(operands.in[0], index) - channel.mean) * channel.inverse_deviation;
  const double through_moments =
      (channel.sums.bias + normalized * channel.sums.scale) / static_cast<double>(p.count);
  StoreFloat(operands.out[0], index,
             static_cast<float>(channel.scale * channel.inverse_deviation *
                                (LoadFloat(operands.in[1], index) - through_moments)));
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kChannelMomentsElements, ChannelMomentsBodyParams, ChannelMomentsElement)
TEMPER_ELEMENT_KERNEL(kSumGradientPieces, BatchNormBackwardBodyParams, SumGradientPiece)
TEMPER_ELEMENT_KERNEL(kMergeGradientPieces, BatchNormBackwardBodyParams, MergeGradientPieces)
TEMPER_ELEMENT_KERNEL(kStoreVectorGradients, BatchNormBackwardBodyParams, StoreVectorGradients)
TEMPER_ELEMENT_KERNEL(kBatchNormBackwardElements, BatchNormBackwardBodyParams,
                      BatchNormBackwardElement)

}  // namespace temper
