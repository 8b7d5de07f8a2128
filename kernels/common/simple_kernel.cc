#include "kernels/common/simple_kernel.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "kernels/common/shapes.h"
#include "runtime/tensor/convert.h"
#include "runtime/tensor/strided.h"

namespace temper {
namespace {

class FunctionKernel final : public Kernel {
 public:
  explicit FunctionKernel(std::function<absl::Status(const LaunchArgs&)> body)
      : body_(std::move(body)) {}
  absl::Status Launch(const LaunchArgs& args) const override { return body_(args); }

 private:
  std::function<absl::Status(const LaunchArgs&)> body_;
};

void ApplyEpilogue(const Epilogue& epilogue, const LaunchArgs& args, const RealArgs& wide) {
  const Dims& dims = args.outputs[0].dims();
  for (size_t i = args.inputs.size() - epilogue.addends; i < args.inputs.size(); ++i) {
    StridedCursor addend(dims, BroadcastStrides(args.inputs[i].dims(), dims.size()));
    for (double& y : wide.out[0]) {
      y += wide.in[i][addend.offset()];
      addend.Next();
    }
  }
  for (double& y : wide.out[0]) y = Activate(epilogue.activation, y);
}

template <typename Wide>
KernelOr WideKernel(const KernelRequest& request,
                    std::function<absl::Status(const WideArgs<Wide>&)> body) {
  size_t elements = 0;
  for (const Operand& input : request.inputs)
    elements += input.present() ? input.type->elements() : 0;
  for (size_t i = 0; i < request.node.outputs.size(); ++i) elements += request.output(i).elements();

  const auto launch = [wide_body = std::move(body), inputs = request.inputs.size(),
                       epilogue = request.node.epilogue](const LaunchArgs& args) -> absl::Status {
    std::span<Wide> unused(reinterpret_cast<Wide*>(args.scratch.data()),
                           args.scratch.size() / sizeof(Wide));
    const auto take = [&](const Tensor& tensor) {
      const std::span<Wide> part = unused.first(tensor.present() ? tensor.elements() : 0);
      unused = unused.subspan(part.size());
      return part;
    };
    WideArgs<Wide> wide;
    for (const Tensor& input : args.inputs.first(inputs)) {
      const std::span<Wide> part = take(input);
      Widen(input.dtype(), input.bytes().data(), part);
      wide.in.push_back(part);
    }
    for (const Tensor& output : args.outputs)
      std::ranges::fill(wide.out.emplace_back(take(output)), Wide{0});
    ABSL_RETURN_IF_ERROR(wide_body(wide));
    if constexpr (std::is_same_v<Wide, double>) {
      if (!epilogue.empty()) ApplyEpilogue(epilogue, args, wide);
    } else {
      TEMPER_CHECK(epilogue.empty());
    }
    for (size_t i = 0; i < args.outputs.size(); ++i)
      Narrow<Wide>(wide.out[i], args.outputs[i].dtype(), args.outputs[i].mutable_bytes().data());
    return absl::OkStatus();
  };
  return SimpleKernel(launch, {.scratch_bytes = elements * sizeof(Wide)});
}

}  // namespace

KernelOr SimpleKernel(std::function<absl::Status(const LaunchArgs&)> body, KernelTraits traits) {
  auto kernel = std::make_unique<FunctionKernel>(std::move(body));
  kernel->traits = std::move(traits);
  return kernel;
}

KernelOr CopyKernel(const KernelRequest& /*request*/) {
  return SimpleKernel(
      [](const LaunchArgs& args) {
        const std::span<std::byte> output = args.outputs[0].mutable_bytes();
        if (output.data() != args.inputs[0].bytes().data())
          std::ranges::copy(args.inputs[0].bytes(), output.begin());
        return absl::OkStatus();
      },
      {.sharing = KernelTraits::Sharing::kView});
}

absl::Status RequireTinyFloats(const KernelRequest& request) {
  const int64_t most = request.tuning.tiny_elements;
  const TensorType& output = request.output();
  if (output.dtype() == DType::kFloat32 && output.elements() <= most) return absl::OkStatus();
  return Unsupported("the output is not fp32 with at most ", most, " elements");
}

KernelOr RealKernel(const KernelRequest& request,
                    std::function<absl::Status(const RealArgs&)> body) {
  return WideKernel<double>(request, std::move(body));
}

KernelOr IntegerKernel(const KernelRequest& request,
                       std::function<absl::Status(const IntegerArgs&)> body) {
  return WideKernel<uint64_t>(request, std::move(body));
}

double Activate(const Activation& activation, double x) {
  switch (activation.kind) {
    case Activation::Kind::kNone:
      break;
    case Activation::Kind::kRelu:
      return x < 0 ? 0 : x;
    case Activation::Kind::kClip:
      return std::min(std::max(x, activation.low), activation.high);
    case Activation::Kind::kTanh:
      return std::tanh(x);
    case Activation::Kind::kSigmoid:
      return 1 / (1 + std::exp(-x));
    case Activation::Kind::kGelu:
      return x / 2 * std::erfc(-x / std::numbers::sqrt2);
  }
  return x;
}

}  // namespace temper
