#include <algorithm>
#include <cmath>

#include "kernels/common/elements.h"
#include "kernels/common/simple_kernel.h"
#include "kernels/ops/softmax/softmax.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

// Returns the offset of the row's first NaN, or else of its first maximum.
int64_t FindRowMaximum(const AxisRows& p, std::span<const double> x, int64_t row) {
  return p.At(row, FindExtreme(p, row, x, Order(DType::kFloat64), /*largest=*/true));
}

void SoftmaxRow(const AxisRows& p, const RealArgs& args, int64_t row) {
  const std::span<const double> x = args.in[0];
  const int64_t begin = p.At(row, 0), end = begin + p.extent * p.inner;
  double largest = x[begin];
  for (int64_t i = begin; i < end; i += p.inner) largest = std::max(largest, x[i]);
  double sum = 0;
  for (int64_t i = begin; i < end; i += p.inner) sum += args.out[0][i] = std::exp(x[i] - largest);
  for (int64_t i = begin; i < end; i += p.inner) args.out[0][i] /= sum;
}

void LogSoftmaxRow(const AxisRows& p, const RealArgs& args, int64_t row) {
  const std::span<const double> x = args.in[0];
  const double largest = x[FindRowMaximum(p, x, row)];
  double sum = 0;
  for (int64_t i = 0; i < p.extent; ++i) sum += std::exp(x[p.At(row, i)] - largest);
  for (int64_t i = 0; i < p.extent; ++i)
    args.out[0][p.At(row, i)] = x[p.At(row, i)] - largest - std::log(sum);
}

void HardmaxRow(const AxisRows& p, const RealArgs& args, int64_t row) {
  args.out[0][FindRowMaximum(p, args.in[0], row)] = 1;
}

template <auto kMapRow>
KernelOr PrepareByRow(const KernelRequest& request) {
  return RealKernel(request, [p = request.params<SoftmaxParams>()](const RealArgs& args) {
    for (int64_t row = 0; row < p.rows(); ++row) kMapRow(p, args, row);
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterSoftmaxRef(Registry& registry) {
  registry.AddReference("Softmax", PrepareByRow<SoftmaxRow>);
  registry.AddReference("LogSoftmax", PrepareByRow<LogSoftmaxRow>);
  registry.AddReference("Hardmax", PrepareByRow<HardmaxRow>);
}

}  // namespace temper
