#include "runtime/train/gpu_update.h"

#include <array>
#include <vector>

#include "runtime/gpu/tensor_arrays.h"
#include "runtime/gpu/transfers.h"
#include "runtime/train/update_body.h"

namespace temper {

absl::Status PlaceOnGpu(Parameter& parameter, Gpu& gpu) {
  if (parameter.value.dtype() != DType::kFloat32 || !CanLieOnGpu(parameter.value.type()))
    return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(parameter.value, CopyToGpu(parameter.value, gpu));
  for (Tensor& slot : parameter.slots) {
    ABSL_ASSIGN_OR_RETURN(slot, CopyToGpu(slot, gpu));
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> PlacedLike(const Tensor& model, const Tensor& tensor) {
  Gpu* const gpu = Gpu::Of(model.buffer());
  if (gpu == nullptr) return tensor.ToHost();
  return Gpu::Of(tensor.buffer()) == gpu ? tensor : CopyToGpu(tensor, *gpu);
}

absl::Status PlaceGradient(const Parameter& parameter, Gradient& gradient) {
  if (parameter.value.on_gpu() && gradient.rows.present()) {
    ABSL_ASSIGN_OR_RETURN(std::vector<int64_t> rows,
                          RowIndices(parameter.value.type(), gradient.rows));
    // Nothing on a GPU is empty, so a gradient without rows lists one that does not exist.
    if (rows.empty()) rows = {-1};
    ABSL_ASSIGN_OR_RETURN(const Tensor table, SortPicks(rows));
    ABSL_ASSIGN_OR_RETURN(gradient.rows, PlacedLike(parameter.value, table));
    if (gradient.values.type().empty()) gradient.values = gradient.rows;
  }
  ABSL_ASSIGN_OR_RETURN(gradient.values, PlacedLike(parameter.value, gradient.values));
  return absl::OkStatus();
}

absl::Status UpdateOnGpu(const OptimizerOptions& options, const Parameter& parameter,
                         const Gradient& gradient, int64_t step) {
  const TensorType& type = parameter.value.type();
  const UpdateBodyParams params = {FormulasOf<float>(options, step),
                                   Divisor(type.rank() > 0 ? type.Extent(1, type.rank()) : 1),
                                   IsLazy(options)};
  ElementOperands operands = {type.elements(),
                              {ArrayOf(gradient.values), ArrayOf(gradient.rows)},
                              {ArrayOf(parameter.value)}};
  std::vector<const Buffer*> writes = {&parameter.value.buffer()};
  for (const Tensor& slot : parameter.slots) {
    operands.out[writes.size()] = ArrayOf(slot);
    writes.push_back(&slot.buffer());
  }
  return Gpu::Of(parameter.value.buffer())
      ->Submit(0, std::array{&gradient.values.buffer(), &gradient.rows.buffer()}, writes,
               [&](const GpuQueue& queue) {
                 return queue.Launch(kUpdateWeights.untyped, operands, &params);
               });
}

}  // namespace temper
