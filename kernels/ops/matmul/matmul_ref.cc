#include "kernels/common/shapes.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/matmul/matmul.h"
#include "runtime/op/registry.h"
#include "runtime/tensor/convert.h"
#include "runtime/tensor/strided.h"

namespace temper {
namespace {

template <typename Wide>
void Multiply(const MatMulParams& p, const Wide* a, const Wide* b, std::span<Wide> y) {
  const int64_t a_step = p.transpose_a ? p.rows : 1;
  const int64_t b_step = p.transpose_b ? 1 : p.columns;
  for (int64_t row = 0; row < p.rows; ++row) {
    const Wide* const a_row = a + row * (p.transpose_a ? 1 : p.depth);
    for (int64_t column = 0; column < p.columns; ++column) {
      const Wide* const b_column = b + column * (p.transpose_b ? p.depth : 1);
      Wide sum = 0;
      for (int64_t k = 0; k < p.depth; ++k) sum += a_row[k * a_step] * b_column[k * b_step];
      y[row * p.columns + column] = sum;
    }
  }
}

double Blend(const MatMulParams& p, double product, double c, DType /*dtype*/) {
  return p.alpha * product + p.beta * c;
}

// alpha and beta are floats even for integer operands. Unless they change nothing, the result is
// computed in double and truncated.
uint64_t Blend(const MatMulParams& p, uint64_t product, uint64_t c, DType dtype) {
  if (p.alpha == 1 && (p.beta == 1 || p.beta == 0)) return product + c;
  const bool is_signed = kSignedTypes.contains(dtype);
  const auto real = [&](uint64_t bits) {
    return is_signed ? static_cast<double>(static_cast<int64_t>(bits)) : static_cast<double>(bits);
  };
  const double result = Blend(p, real(product), real(c), dtype);
  uint64_t bits = 0;
  Narrow<double>({&result, 1}, is_signed ? DType::kInt64 : DType::kUint64,
                 reinterpret_cast<std::byte*>(&bits));
  return bits;
}

KernelOr PrepareMatMul(const KernelRequest& request) {
  const auto& params = request.params<MatMulParams>();
  const Dims c_strides =
      params.beta != 0 ? BroadcastStrides(request.type(2).dims(), 2) : Dims{0, 0};
  return NumericKernel(
      request, [p = params, c_strides, dtype = request.output().dtype()](const auto& args) {
        const auto y = args.out[0];
        const int64_t matrix = p.rows * p.columns;
        StridedCursor a(p.batch, BroadcastStrides(p.a_batch, p.batch.size()));
        StridedCursor b(p.batch, BroadcastStrides(p.b_batch, p.batch.size()));
        for (int64_t first = 0; p.depth > 0 && first < std::ssize(y);
             first += matrix, a.Next(), b.Next()) {
          Multiply(p, &args.in[0][a.offset() * p.rows * p.depth],
                   &args.in[1][b.offset() * p.depth * p.columns], y.subspan(first, matrix));
        }
        StridedCursor c(Dims{p.rows, p.columns}, c_strides);
        for (auto& value : y) {
          value = Blend(p, value, p.beta != 0 ? args.in[2][c.offset()] : 0, dtype);
          c.Next();
        }
        return absl::OkStatus();
      });
}

}  // namespace

void RegisterMatmulRef(Registry& registry) {
  registry.AddReference("Gemm", PrepareMatMul);
  registry.AddReference("MatMul", PrepareMatMul);
}

}  // namespace temper
