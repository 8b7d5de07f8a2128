#include <numeric>

#include "kernels/common/shapes.h"
#include "kernels/ops/matmul/matmul.h"
#include "runtime/op/backward.h"

namespace temper {
namespace {

// Returns the product of two matrices, or of two batches of them. `alpha` applies only to the
// former.
Term GemmTerm(Backward& g, Term a, bool transpose_a, Term b, bool transpose_b, double alpha) {
  const int rank = g.TypeOf(a).rank();
  if (rank == 2)
    return g.Op("Gemm", {a, b},
                {{"transA", int64_t{transpose_a}},
                 {"transB", int64_t{transpose_b}},
                 {"alpha", static_cast<float>(alpha)}});
  Dims swap(std::max(rank, 2));
  std::iota(swap.begin(), swap.end(), 0);
  std::iter_swap(swap.end() - 1, swap.end() - 2);
  const auto turned = [&](Term term, bool turn) {
    return turn ? g.Op("Transpose", {term}, {{"perm", swap}}) : term;
  };
  return g.Op("MatMul", {turned(a, transpose_a), turned(b, transpose_b)});
}

Dims Matrices(Dims batch, int64_t rows, int64_t columns, bool transposed = false) {
  batch.insert(batch.end(), {transposed ? columns : rows, transposed ? rows : columns});
  return batch;
}

void MatMulGradient(Backward& g) {
  const MatMulParams p = g.params<MatMulParams>().WithBatchInRows();
  const Dims a_dims = Matrices(p.a_batch, p.rows, p.depth, p.transpose_a),
             b_dims = Matrices(p.b_batch, p.depth, p.columns, p.transpose_b);
  const Term a = g.Reshape(g.x(0), a_dims), b = g.Reshape(g.x(1), b_dims),
             dy = g.Reshape(g.dy(), Matrices(p.batch, p.rows, p.columns));
  if (g.wants(0))
    g.SetBroadcast(0,
                   p.transpose_a ? GemmTerm(g, b, p.transpose_b, dy, true, p.alpha)
                                 : GemmTerm(g, dy, false, b, !p.transpose_b, p.alpha),
                   a_dims);
  if (g.wants(1))
    g.SetBroadcast(1,
                   p.transpose_b ? GemmTerm(g, dy, true, a, p.transpose_a, p.alpha)
                                 : GemmTerm(g, a, !p.transpose_a, dy, false, p.alpha),
                   b_dims);
  if (!g.wants(2)) return;
  const Term sums = g.SumTo(dy, WithRank(g.type(2).dims(), 2));
  g.Set(2, p.beta == 1 ? sums : sums * p.beta);
}

}  // namespace

void RegisterMatmulGrad(Registry& registry) {
  for (const char* op : {"Gemm", "MatMul"}) registry.AddGradient(op, {MatMulGradient});
}

}  // namespace temper
