#include "kernels/backends/highway/float_kernel.h"

#include <utility>

#include "kernels/common/simple_kernel.h"
#include "runtime/base/status.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

absl::Status ReserveWideCopy(const TensorType& type, size_t& scratch_bytes) {
  if (type.empty()) return Unsupported("an operand is empty");
  if (type.dtype() == DType::kFloat32) return absl::OkStatus();
  if (type.dtype() != DType::kFloat16 && type.dtype() != DType::kBFloat16)
    return Unsupported("an operand is ", Name(type.dtype()));
  scratch_bytes += type.With(DType::kFloat32).bytes();
  return absl::OkStatus();
}

bool IsHalf(const Tensor& tensor) { return tensor.present() && tensor.dtype() != DType::kFloat32; }

}  // namespace

KernelOr FloatKernel(const KernelRequest& request, std::function<void(const FloatArgs&)> body,
                     KernelTraits traits) {
  const size_t own_bytes = traits.scratch_bytes;
  for (const Operand& input : request.inputs) {
    if (input.present()) ABSL_RETURN_IF_ERROR(ReserveWideCopy(*input.type, traits.scratch_bytes));
  }
  for (size_t i = 0; i < request.node.outputs.size(); ++i) {
    if (request.node.outputs[i] != kNoValue)
      ABSL_RETURN_IF_ERROR(ReserveWideCopy(request.output(i), traits.scratch_bytes));
  }
  const auto launch = [own_bytes, float_body = std::move(body)](const LaunchArgs& args) {
    FloatArgs floats{.scratch = args.scratch.first(own_bytes), .pool = args.pool};
    auto* unused = reinterpret_cast<float*>(args.scratch.data() + own_bytes);
    const auto take = [&](const Tensor& tensor) {
      return std::span(std::exchange(unused, unused + tensor.elements()), tensor.elements());
    };
    for (const Tensor& input : args.inputs) {
      if (IsHalf(input)) {
        const std::span<float> wide = take(input);
        Widen(input.dtype(), input.bytes().data(), wide);
        floats.in.push_back(wide);
      } else {
        floats.in.push_back(input.present() ? input.data<float>() : std::span<const float>());
      }
    }
    for (Tensor& output : args.outputs) {
      if (IsHalf(output)) {
        floats.out.push_back(take(output));
      } else {
        floats.out.push_back(output.present() ? output.mutable_data<float>() : std::span<float>());
      }
    }
    float_body(floats);
    for (size_t i = 0; i < args.outputs.size(); ++i) {
      Tensor& output = args.outputs[i];
      if (IsHalf(output))
        Narrow<float>(floats.out[i], output.dtype(), output.mutable_bytes().data());
    }
    return absl::OkStatus();
  };
  return SimpleKernel(launch, std::move(traits));
}

}  // namespace temper
