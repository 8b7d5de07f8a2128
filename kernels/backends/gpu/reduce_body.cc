#include "kernels/backends/gpu/reduce_body.h"

#include <numbers>

#include "runtime/gpu/team.h"

namespace temper {
namespace {

using Reducer = ReduceBodyParams::Function;

TEMPER_HOST_DEVICE double IdentityOf(Reducer function) {
  if (function == Reducer::kReduceMax || function == Reducer::kReduceLogSumExp) return -HUGE_VAL;
  if (function == Reducer::kReduceMin) return HUGE_VAL;
  return function == Reducer::kReduceProd ? 1 : 0;
}

TEMPER_HOST_DEVICE double TermOf(Reducer function, double x) {
  if (function == Reducer::kReduceL1) return fabs(x);
  return function == Reducer::kReduceL2 || function == Reducer::kReduceSumSquare ? x * x : x;
}

// Totals are doubles, since a float would stop growing after some millions of terms.
TEMPER_HOST_DEVICE double MergedTotals(Reducer function, double a, double b) {
  switch (function) {
    case Reducer::kReduceLogSumExp:
      if (a == b) return a + std::numbers::ln2;
      return (b > a ? b : a) + log1p(exp(-fabs(b - a)));
    case Reducer::kReduceProd:
      return a * b;
    case Reducer::kReduceMax:
      return std::isnan(b) || a < b ? b : a;
    case Reducer::kReduceMin:
      return std::isnan(b) || b < a ? b : a;
    default:
      return a + b;
  }
}

template <typename Term>
TEMPER_HOST_DEVICE double TotalOf(const Team& team, Reducer function, int64_t terms, Term term) {
  return team.Fold(terms, IdentityOf(function), term,
                   [function](double a, double b) { return MergedTotals(function, a, b); });
}

TEMPER_HOST_DEVICE void StoreReduced(const GpuArray& results, const ReduceBodyParams& p,
                                     int64_t output, double total) {
  if (p.function == Reducer::kReduceMean) total /= static_cast<double>(p.pieces.terms);
  if (p.function == Reducer::kReduceL2) total = sqrt(total);
  if (p.function == Reducer::kReduceLogSum) total = log(total);
  StoreFloat(results, output, static_cast<float>(total));
}

TEMPER_HOST_DEVICE void ReducePiece(const ElementOperands& operands, const ReduceBodyParams& p,
                                    int64_t index) {
  const Team team(operands);
  const TermPieces::Piece piece = p.pieces.At(index);
  const int64_t first = p.kept.OffsetAt(piece.output);
  const double total = TotalOf(team, p.function, piece.terms, [&](int64_t i) {
    const int64_t offset = first + p.reduced.OffsetAt(piece.first_term + i);
    return TermOf(p.function, LoadFloat(operands.in[0], offset));
  });
  if (!team.leads()) return;
  if (p.pieces.pieces == 1) return StoreReduced(operands.out[0], p, piece.output, total);
  ElementAt<double>(operands.out[0], index) = total;
}

TEMPER_HOST_DEVICE void MergeReducedPieces(const ElementOperands& operands,
                                           const ReduceBodyParams& p, int64_t output) {
  const Team team(operands);
  const double total = TotalOf(team, p.function, p.pieces.pieces, [&](int64_t piece) {
    return ElementAt<double>(operands.in[0], p.pieces.IndexOf(output, piece));
  });
  if (team.leads()) StoreReduced(operands.out[0], p, output, total);
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kReducePieces, ReduceBodyParams, ReducePiece)
TEMPER_ELEMENT_KERNEL(kMergeReducedPieces, ReduceBodyParams, MergeReducedPieces)

}  // namespace temper
