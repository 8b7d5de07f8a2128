#include "kernels/backends/gpu/gpu_table.h"

#include <utility>

namespace temper {

absl::StatusOr<GpuTable> GpuTable::Fixed(const KernelRequest& request,
                                         std::span<const std::byte> table, KernelTraits& traits) {
  ABSL_ASSIGN_OR_RETURN(const Buffer uploaded, request.gpu->Allocate(table.size()));
  ABSL_RETURN_IF_ERROR(request.gpu->Upload(table, uploaded));
  traits.gpu_tables.push_back(uploaded);
  GpuTable result;
  result.fixed_ =
      MakeArray(uploaded.data.get(), DType::kInt64, std::ssize(table) / int64_t{sizeof(int64_t)});
  return result;
}

absl::StatusOr<GpuTable> GpuTable::OfIndices(const KernelRequest& request, size_t input,
                                             Translate translate, KernelTraits& traits) {
  traits.inputs.resize(request.inputs.size());
  if (const Tensor* const constant = request.constant(input)) {
    const absl::StatusOr<Tensor> table = translate(*constant);
    if (absl::IsInvalidArgument(table.status())) return Unsupported(table.status().message());
    ABSL_RETURN_IF_ERROR(table.status());
    traits.inputs[input] = KernelTraits::Input::kAbsorbed;
    return Fixed(request, table->bytes(), traits);
  }
  traits.inputs[input] = KernelTraits::Input::kOnHost;
  traits.stage = [input, check = std::move(translate)](std::span<const Tensor> inputs) {
    return check(inputs[input]);
  };
  GpuTable result;
  result.is_staged_ = true;
  return result;
}

}  // namespace temper
