#include "kernels/ops/norm/batch_moments_body.h"

namespace temper {
namespace {

// Stores the sums of the piece `index`. `term` takes the offset of each of its elements.
template <typename Term>
TEMPER_HOST_DEVICE void SumChannelPiece(const ElementOperands& operands, const ChannelBodyParams& p,
                                        int64_t index, Term term) {
  const Team team(operands);
  const TermPieces::Piece piece = p.pieces.At(index);
  const SumPair sums = SumPair::Of(
      team, piece.terms, [&](int64_t i) { return term(p.At(piece.output, piece.first_term + i)); });
  if (team.leads()) ElementAt<SumPair>(operands.out[0], index) = sums;
}

TEMPER_HOST_DEVICE SumPair MergedChannelPieces(const ElementOperands& operands,
                                               const ChannelBodyParams& p, int64_t channel) {
  return SumPair::Of(Team(operands), p.pieces.pieces, [&](int64_t piece) {
    return ElementAt<SumPair>(operands.in[0], p.pieces.IndexOf(channel, piece));
  });
}

TEMPER_HOST_DEVICE void SumMomentPiece(const ElementOperands& operands, const ChannelBodyParams& p,
                                       int64_t index) {
  const Moments moments(LoadFloat(operands.in[0], p.At(p.pieces.At(index).output, 0)));
  SumChannelPiece(operands, p, index, [&](int64_t offset) {
    return moments.TermOf(LoadFloat(operands.in[0], offset));
  });
}

TEMPER_HOST_DEVICE void MergeMomentPieces(const ElementOperands& operands,
                                          const ChannelBodyParams& p, int64_t channel) {
  const SumPair sums = MergedChannelPieces(operands, p, channel);
  if (!Team(operands).leads()) return;
  const Moments moments(LoadFloat(operands.in[1], p.At(channel, 0)));
  StoreFloat(operands.out[0], channel, static_cast<float>(moments.Mean(sums, p.pieces.terms)));
  StoreFloat(operands.out[1], channel, static_cast<float>(Moments::Variance(sums, p.pieces.terms)));
}

TEMPER_HOST_DEVICE void SumGradientPiece(const ElementOperands& operands,
                                         const ChannelBodyParams& p, int64_t index) {
  const int64_t channel = p.pieces.At(index).output;
  const double mean = LoadFloat(operands.in[3], channel);
  const double inverse_deviation = 1 / sqrt(LoadFloat(operands.in[4], channel) + p.epsilon);
  SumChannelPiece(operands, p, index, [&](int64_t offset) {
    const double dy = LoadFloat(operands.in[1], offset);
    return SumPair{dy * ((LoadFloat(operands.in[0], offset) - mean) * inverse_deviation), dy};
  });
}

TEMPER_HOST_DEVICE void MergeGradientPieces(const ElementOperands& operands,
                                            const ChannelBodyParams& p, int64_t channel) {
  const auto [of_scale, of_bias] = MergedChannelPieces(operands, p, channel);
  if (!Team(operands).leads()) return;
  ElementAt<ChannelGradient>(operands.out[0], channel) = {
      LoadFloat(operands.in[2], channel), 1 / sqrt(LoadFloat(operands.in[3], channel) + p.epsilon),
      LoadFloat(operands.in[1], channel), of_scale, of_bias};
  StoreFloat(operands.out[1], channel, static_cast<float>(of_scale));
  StoreFloat(operands.out[2], channel, static_cast<float>(of_bias));
}

TEMPER_HOST_DEVICE void BatchNormBackwardElement(const ElementOperands& operands,
                                                 const ChannelBodyParams& p, int64_t index) {
  int64_t item = p.inner.Quotient(index);
  const auto& channel =
      ElementAt<ChannelGradient>(operands.in[2], p.pieces.outputs.TakeRemainder(item));
  const double normalized =
      (LoadFloat(operands.in[0], index) - channel.mean) * channel.inverse_deviation;
  const double through_moments =
      (channel.of_bias + normalized * channel.of_scale) / static_cast<double>(p.pieces.terms);
  StoreFloat(operands.out[0], index,
             static_cast<float>(channel.scale * channel.inverse_deviation *
                                (LoadFloat(operands.in[1], index) - through_moments)));
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kSumMomentPieces, ChannelBodyParams, SumMomentPiece)
TEMPER_ELEMENT_KERNEL(kMergeMomentPieces, ChannelBodyParams, MergeMomentPieces)
TEMPER_ELEMENT_KERNEL(kSumGradientPieces, ChannelBodyParams, SumGradientPiece)
TEMPER_ELEMENT_KERNEL(kMergeGradientPieces, ChannelBodyParams, MergeGradientPieces)
TEMPER_ELEMENT_KERNEL(kBatchNormBackwardElements, ChannelBodyParams, BatchNormBackwardElement)

}  // namespace temper
