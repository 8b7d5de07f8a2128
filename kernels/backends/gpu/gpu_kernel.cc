#include "kernels/backends/gpu/gpu_kernel.h"

#include <algorithm>

namespace temper {
namespace {

GpuArray::Format GpuFormatOf(DType dtype) {
  using enum GpuArray::Format;
  if (dtype == DType::kFloat32) return kFloat32;
  if (dtype == DType::kFloat16) return kFloat16;
  return dtype == DType::kBFloat16 ? kBFloat16 : kOther;
}

GpuArray MakeArray(std::byte* data, DType dtype, int64_t elements) {
  const auto size = static_cast<int>(SizeOf(dtype));
  return {data, elements * size, size, GpuFormatOf(dtype)};
}

}  // namespace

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

absl::Status RequireGpuData(const KernelRequest& request) {
  if (!IsFloat(request.output().dtype()) && std::ranges::none_of(request.inputs, &Operand::on_gpu))
    return Unsupported("the data are integers that are already on the host");
  return RequireElements(request);
}

KernelTraits ReadsFirstInput(const KernelRequest& request, KernelTraits::Sharing sharing) {
  KernelTraits traits{.inputs = std::vector(request.inputs.size(), KernelTraits::Input::kAbsorbed),
                      .sharing = sharing};
  traits.inputs[0] = KernelTraits::Input::kPlain;
  return traits;
}

GpuArray ArrayOf(const Tensor& tensor) {
  if (!tensor.present()) return {};
  return MakeArray(tensor.buffer().data.get(), tensor.dtype(), tensor.elements());
}

ElementOperands OperandsOf(const LaunchArgs& args) {
  ElementOperands operands{args.outputs[0].elements()};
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
