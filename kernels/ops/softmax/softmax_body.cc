#include "kernels/ops/softmax/softmax_body.h"

#include <cfloat>

namespace temper {
namespace {

TEMPER_HOST_DEVICE void SumSoftmaxPiece(const ElementOperands& operands, const SoftmaxBodyParams& p,
                                        int64_t index) {
  const int64_t outer = index / p.inner / p.pieces;
  const int64_t begin = index / p.inner % p.pieces * p.piece_terms;
  const int64_t end = Smaller(begin + p.piece_terms, p.extent);
  const auto term = [&](int64_t i) -> double {
    return LoadFloat(operands.in[0], (outer * p.extent + i) * p.inner + index % p.inner);
  };
  // The shift starts finite, so that a piece which is all -infinity sums to 0 and not to NaN.
  double shift = -FLT_MAX;
  for (int64_t i = begin; i < end; ++i) shift = fmax(shift, term(i));
  double sum = 0;
  for (int64_t i = begin; i < end; ++i) sum += exp(term(i) - shift);
  ElementAt<double>(operands.out[0], 2 * index) = shift;
  ElementAt<double>(operands.out[0], 2 * index + 1) = sum;
}

TEMPER_HOST_DEVICE void MergeSoftmaxPieces(const ElementOperands& operands,
                                           const SoftmaxBodyParams& p, int64_t row) {
  const auto statistics = [&](int64_t piece) {
    return &ElementAt<double>(operands.in[0],
                              2 * ((row / p.inner * p.pieces + piece) * p.inner + row % p.inner));
  };
  double shift = -FLT_MAX;
  for (int64_t piece = 0; piece < p.pieces; ++piece) shift = fmax(shift, statistics(piece)[0]);
  double sum = 0;
  for (int64_t piece = 0; piece < p.pieces; ++piece)
    sum += statistics(piece)[1] * exp(statistics(piece)[0] - shift);
  ElementAt<double>(operands.out[0], 2 * row) = shift;
  ElementAt<double>(operands.out[0], 2 * row + 1) = sum;
}

TEMPER_HOST_DEVICE void SoftmaxElement(const ElementOperands& operands, const SoftmaxBodyParams& p,
                                       int64_t index) {
  const int64_t row = index / p.inner / p.extent * p.inner + index % p.inner;
  const double shift = ElementAt<double>(operands.in[1], 2 * row);
  const double sum = ElementAt<double>(operands.in[1], 2 * row + 1);
  StoreFloat(operands.out[0], index,
             static_cast<float>(exp(LoadFloat(operands.in[0], index) - shift) / sum));
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kSumSoftmaxPieces, SoftmaxBodyParams, SumSoftmaxPiece)
TEMPER_ELEMENT_KERNEL(kMergeSoftmaxPieces, SoftmaxBodyParams, MergeSoftmaxPieces)
TEMPER_ELEMENT_KERNEL(kSoftmaxElements, SoftmaxBodyParams, SoftmaxElement)

}  // namespace temper
