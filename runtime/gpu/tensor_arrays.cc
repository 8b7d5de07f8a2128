#include "runtime/gpu/tensor_arrays.h"

#include <algorithm>
#include <vector>

#include "runtime/gpu/sorted_picks.h"

namespace temper {
namespace {

GpuArray::Format GpuFormatOf(DType dtype) {
  using enum GpuArray::Format;
  if (dtype == DType::kFloat32) return kFloat32;
  if (dtype == DType::kFloat16) return kFloat16;
  return dtype == DType::kBFloat16 ? kBFloat16 : kOther;
}

}  // namespace

GpuArray MakeArray(std::byte* data, DType dtype, int64_t elements) {
  const auto size = static_cast<int>(SizeOf(dtype));
  return {data, elements * size, size, GpuFormatOf(dtype)};
}

GpuArray ArrayOf(const Tensor& tensor) {
  if (!tensor.present()) return {};
  return MakeArray(tensor.buffer().data.get(), tensor.dtype(), tensor.elements());
}

absl::StatusOr<Tensor> SortPicks(std::span<const int64_t> targets) {
  std::vector<SortedPick> picks;
  picks.reserve(targets.size());
  for (const int64_t target : targets) picks.push_back({target, std::ssize(picks)});
  std::ranges::stable_sort(picks, {}, &SortedPick::target);
  ABSL_ASSIGN_OR_RETURN(const TensorType type,
                        TensorType::Make(DType::kInt64, {std::ssize(picks), 2}));
  return Tensor::FromBytes(type, std::as_bytes(std::span(picks)));
}

}  // namespace temper
