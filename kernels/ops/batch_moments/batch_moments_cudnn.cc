#include "kernels/cuda/descriptors.h"
#include "kernels/cuda/libraries.h"
#include "kernels/gpu/gpu_kernel.h"
#include "kernels/ops/batch_moments/batch_moments.h"

namespace temper {
namespace {

// cuDNN wants the inverse deviation rather than the variance. Given no moments, it finds them
// itself.
KernelOr PrepareBackward(const KernelRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const CudaLibraries* const libraries, CudaLibraries::For(request));
  const auto& p = request.params<BatchMomentsParams>();
  if (!(p.epsilon >= CUDNN_BN_MIN_EPSILON)) return Unsupported("epsilon is negative");
  const Dims dims = {p.batch, p.channels, p.inner, 1};
  ABSL_RETURN_IF_ERROR(RequireCudnnBatch(dims));
  return VendorKernel([=](const LaunchArgs& args) -> absl::Status {
    const VendorApi& api = libraries->api();
    ABSL_ASSIGN_OR_RETURN(const auto data, DescribeTensor(api, args.inputs[0].dtype(), dims));
    ABSL_ASSIGN_OR_RETURN(const auto vector,
                          DescribeTensor(api, DType::kFloat32, Dims{1, p.channels, 1, 1}));
    return TEMPER_VENDOR_CALL(
        api, cudnnBatchNormalizationBackward, libraries->handles(args).cudnn,
        CUDNN_BATCHNORM_SPATIAL, &kOne, &kZero, &kOne, &kZero, data.get(),
        ArrayOf(args.inputs[0]).data, data.get(), ArrayOf(args.inputs[1]).data, data.get(),
        ArrayOf(args.outputs[0]).data, vector.get(), ArrayOf(args.inputs[2]).data,
        ArrayOf(args.outputs[1]).data, ArrayOf(args.outputs[2]).data, p.epsilon, nullptr, nullptr);
  });
}

}  // namespace

void RegisterBatchMomentsCudnn(Registry& registry) {
  AddGpuKernel(registry, kBatchNormBackwardOp, "cudnn", PrepareBackward);
}

}  // namespace temper
