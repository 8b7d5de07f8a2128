#include "kernels/backends/gpu/gpu_kernel.h"

#include <algorithm>

namespace temper {

absl::Status RequireElements(const KernelRequest& request) {
  bool empty = std::ranges::any_of(request.resolved.outputs, &TensorType::empty);
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    // An input of another type than the first is a list of axes or sizes. It may be empty, since it
    // never reaches the GPU.
    const Operand& input = request.inputs[i];
    const bool is_list = i > 0 && input.present() && input.type->dtype() != request.type(0).dtype();
    empty = empty || (input.present() && input.type->empty() && !is_list);
  }
  return empty ? Unsupported("an operand is empty") : absl::OkStatus();
}

absl::Status RequireGpuFloats(const KernelRequest& request) {
  for (const DType dtype : {request.type(0).dtype(), request.output().dtype()}) {
    if (!kGpuFloatTypes.contains(dtype)) return Unsupported("an operand is ", Name(dtype));
  }
  return RequireElements(request);
}

absl::Status RequireWorthMoving(const KernelRequest& request) {
  if (!IsFloat(request.output().dtype()) && std::ranges::none_of(request.inputs, &Operand::on_gpu))
    return Unsupported("the data are integers that are already on the host");
  return absl::OkStatus();
}

absl::Status RequireGpuData(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireWorthMoving(request));
  return RequireElements(request);
}

KernelTraits ReadsFirstInput(const KernelRequest& request, KernelTraits::Sharing sharing) {
  KernelTraits traits{.inputs = std::vector(request.inputs.size(), KernelTraits::Input::kAbsorbed),
                      .sharing = sharing};
  traits.inputs[0] = KernelTraits::Input::kPlain;
  return traits;
}

void KeepLayout(const KernelRequest& request, KernelTraits& traits) {
  traits.layout = GpuLayoutOf(request.inputs[0]);
  traits.inputs.resize(request.inputs.size());
  traits.inputs[0] = KernelTraits::Input::kInLayout;
}

int LanesFor(int64_t terms, const Tuning& tuning) {
  constexpr int64_t kFewestBusyLanes = 4;  // Fixed: with fewer, a warp's merging takes longer.
  const int64_t wanted = (terms - 1) / tuning.gpu_terms_per_thread + 1;
  if (wanted < kFewestBusyLanes) return 1;
  return static_cast<int>(
      std::min<int64_t>((wanted - 1) / kWarpLanes * kWarpLanes + kWarpLanes, kMaxLanes));
}

TermPieces DivideTerms(int64_t outputs, int64_t terms, bool contiguous, const Tuning& tuning) {
  const int lanes = contiguous ? LanesFor(terms, tuning) : 1;
  const int64_t piece_terms = lanes * tuning.gpu_piece_terms,
                pieces = (terms - 1) / piece_terms + 1;
  return {Divisor(outputs), terms, piece_terms, pieces, lanes, LanesFor(pieces, tuning)};
}

ElementOperands OperandsOf(const LaunchArgs& args, int lanes) {
  ElementOperands operands{.count = args.outputs[0].elements(), .lanes = lanes};
  TEMPER_CHECK(args.inputs.size() <= std::size(operands.in) &&
               args.outputs.size() <= std::size(operands.out));
  std::ranges::transform(args.inputs, operands.in, ArrayOf);
  std::ranges::transform(args.outputs, operands.out, ArrayOf);
  return operands;
}

ScratchArray::ScratchArray(DType dtype, int64_t elements, KernelTraits& traits)
    : dtype_(dtype), elements_(elements), offset_(AlignUp(traits.scratch_bytes)) {
  if (present()) traits.scratch_bytes = offset_ + elements * SizeOf(dtype);
}

GpuArray ScratchArray::In(const LaunchArgs& args) const {
  return present() ? MakeArray(args.scratch.data() + offset_, dtype_, elements_) : GpuArray();
}

}  // namespace temper
