#include "kernels/backends/gpu/reduction.h"

#include "kernels/backends/gpu/walks.h"

namespace temper {

KernelOr GpuReduction(const KernelRequest& request, DimSpan kept,
                      ReduceBodyParams::Function function) {
  // Whether a product overflows on the way depends on its order, so it keeps the reference's.
  const bool is_serial = function == ReduceBodyParams::Function::kReduceProd;
  KernelTraits traits = ReadsFirstInput(request);
  if (!is_serial && !LayoutMatters(request.output().dims())) KeepLayout(request, traits);
  Dims reduced = request.type(0).dims();
  const Dims strides = LayoutStrides(reduced, traits.layout);
  for (size_t axis = 0; axis < reduced.size(); ++axis) reduced[axis] /= kept[axis];
  const int64_t outputs = request.output().elements(), terms = request.type(0).elements() / outputs;
  const auto over_terms = WalkInLayout<1>(reduced, {&strides, 1}, traits.layout);
  const ReduceBodyParams params = {
      WalkOver<1>(kept, {&strides, 1}), over_terms,
      is_serial ? TermPieces{Divisor(outputs), terms, terms, 1, 1, 1}
                : DivideTerms(outputs, terms, over_terms.strides[0][0] == 1, request.tuning),
      function};
  const ScratchArray of_pieces(DType::kFloat64,
                               params.pieces.pieces > 1 ? params.pieces.count() : 0, traits);
  return SimpleKernel(
      [=](const LaunchArgs& args) -> absl::Status {
        const GpuArray y = ArrayOf(args.outputs[0]);
        const GpuArray totals = of_pieces.present() ? of_pieces.In(args) : y;
        ABSL_RETURN_IF_ERROR(LaunchOn(
            args, kReducePieces, params,
            {params.pieces.count(), {ArrayOf(args.inputs[0])}, {totals}, params.pieces.lanes}));
        if (!of_pieces.present()) return absl::OkStatus();
        return LaunchOn(args, kMergeReducedPieces, params,
                        {outputs, {totals}, {y}, params.pieces.merging_lanes});
      },
      traits);
}

}  // namespace temper
