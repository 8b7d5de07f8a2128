#include <vector>

#include "kernels/backends/gpu/gpu_table.h"
#include "kernels/ops/data_movement/gather_scatter_body.h"
#include "kernels/ops/data_movement/slice_picker.h"

// A GPU kernel cannot report a bad index. So the host checks the indices, and turns them into a
// table of slices.
namespace temper {
namespace {

// Returns the slices of the first `picks` picks.
absl::StatusOr<std::vector<int64_t>> SlicesPicked(const SlicePicker& picker, const Tensor& indices,
                                                  int64_t picks) {
  ABSL_RETURN_IF_ERROR(picker.Check(indices));
  std::vector<int64_t> slices;
  slices.reserve(picks);
  picker.ForEachBlock(indices, 0, picks, [&](int64_t /*first*/, std::span<const int64_t> offsets) {
    slices.insert(slices.end(), offsets.begin(), offsets.end());
  });
  return slices;
}

KernelOr PrepareGpuGather(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuData(request));
  ABSL_ASSIGN_OR_RETURN(const SlicePicker picker, SlicePicker::Create(request));
  // Gather picks the same slices in each row, so its table has only those of the first.
  const bool has_rows = request.node.op == "Gather";
  const int64_t picks = has_rows ? request.type(1).elements() : picker.picks();
  const PickParams params = {
      Divisor(picker.slice_elements()),
      has_rows ? request.type(0).dim(request.params<GatherParams>().axis) : 0, Divisor(picks)};
  const auto translate = [picker, picks](const Tensor& indices) -> absl::StatusOr<Tensor> {
    ABSL_ASSIGN_OR_RETURN(const std::vector<int64_t> slices, SlicesPicked(picker, indices, picks));
    return Tensor::From<int64_t>({picks}, slices);
  };
  KernelTraits traits;
  ABSL_ASSIGN_OR_RETURN(const GpuTable table, GpuTable::OfIndices(request, 1, translate, traits));
  return SimpleKernel(
      [params, table](const LaunchArgs& args) {
        const GpuArray y = ArrayOf(args.outputs[0]);
        return LaunchOn(args, kPickSlices, params,
                        {y.elements(), {table.In(args), ArrayOf(args.inputs[0])}, {y}});
      },
      traits);
}

KernelOr PrepareGpuScatter(const KernelRequest& request) {
  using enum IndexingParams::Reduction;
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  const IndexingParams::Reduction reduction = request.params<IndexingParams>().reduction;
  if (reduction != kNone && reduction != kAdd)
    return Unsupported("the reduction is neither 'none' nor 'add'");
  ABSL_ASSIGN_OR_RETURN(const SlicePicker picker, SlicePicker::Create(request));
  const ScatterParams params = {Divisor(picker.slice_elements()), reduction == kAdd};
  const auto translate = [picker](const Tensor& indices) -> absl::StatusOr<Tensor> {
    ABSL_ASSIGN_OR_RETURN(const std::vector<int64_t> slices,
                          SlicesPicked(picker, indices, picker.picks()));
    return SortPicks(slices);
  };
  KernelTraits traits;
  ABSL_ASSIGN_OR_RETURN(const GpuTable table, GpuTable::OfIndices(request, 1, translate, traits));
  return SimpleKernel(
      [params, table](const LaunchArgs& args) {
        ElementOperands operands = OperandsOf(args);
        operands.in[1] = table.In(args);
        return LaunchOn(args, kScatterSlices, params, operands);
      },
      traits);
}

}  // namespace

void RegisterGatherScatterGpu(Registry& registry) {
  for (const char* op : {"Gather", "GatherElements", "GatherND"})
    AddGpuKernel(registry, op, "gpu", PrepareGpuGather);
  for (const char* op : {"Scatter", "ScatterElements", "ScatterND"})
    AddGpuKernel(registry, op, "gpu", PrepareGpuScatter);
}

}  // namespace temper
