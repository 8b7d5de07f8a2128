#include <algorithm>

#include "kernels/backends/cuda/descriptors.h"
#include "kernels/ops/pool/pool.h"

// The average pools on cuDNN. MaxPool is not here: cuDNN's running maximum starts at the lowest
// finite value, so a window of -infinity would come out finite.
namespace temper {
namespace {

KernelOr PreparePool(const KernelRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const CudaLibraries* const libraries, CudaLibraries::For(request));
  const auto& params = request.params<PoolParams>();
  ABSL_ASSIGN_OR_RETURN(const Window window, CudnnWindow(params.window));
  const int64_t most_terms = request.tuning.cudnn_window_terms;
  int64_t room = most_terms;
  for (const WindowAxis& axis : window) {
    room /= axis.kernel;
    if (room == 0) return Unsupported("a window has more than ", most_terms, " terms");
    if (axis.dilation != 1 || !IsSymmetric(axis) || axis.pad_begin >= axis.kernel)
      return Unsupported(
          "the window is dilated, or its padding is uneven or as wide as the kernel");
    if (params.count_padding && axis.overhang() > 0)
      return Unsupported("the padding is counted, and ceil_mode takes a window beyond it");
  }
  const TensorType& type = request.type(0);
  if (type.Extent(2, type.rank()) == 1) return Unsupported("each channel has only one element");
  const Dims x = Collect(window, &WindowAxis::input, {type.dim(0), type.dim(1)});
  const Dims y = Collect(window, &WindowAxis::output, {type.dim(0), type.dim(1)});
  ABSL_RETURN_IF_ERROR(RequireCudnnBatch(x));
  ABSL_RETURN_IF_ERROR(RequireCudnnSize(y));
  const cudnnPoolingMode_t mode = params.count_padding
                                      ? CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING
                                      : CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING;
  return libraries->MakeKernel([=, backward = IsInternalOp(request.node.op)](
                                   const LaunchArgs& args) -> absl::Status {
    const VendorApi& api = libraries->api();
    ABSL_ASSIGN_OR_RETURN(const auto input, DescribeTensor(api, args.inputs[0].dtype(), x));
    ABSL_ASSIGN_OR_RETURN(const auto output, DescribeTensor(api, args.inputs[0].dtype(), y));
    ABSL_ASSIGN_OR_RETURN(const auto pooling, TEMPER_NEW_DESCRIPTOR(api, Pooling));
    ABSL_RETURN_IF_ERROR(TEMPER_VENDOR_CALL(api, cudnnSetPoolingNdDescriptor, pooling.get(), mode,
                                            CUDNN_PROPAGATE_NAN, static_cast<int>(window.size()),
                                            Ints(Collect(window, &WindowAxis::kernel)).data(),
                                            Ints(Collect(window, &WindowAxis::pad_begin)).data(),
                                            Ints(Collect(window, &WindowAxis::stride)).data()));
    if (backward) {
      return TEMPER_VENDOR_CALL(api, cudnnPoolingBackward, libraries->handles(args).cudnn,
                                pooling.get(), &kOne, output.get(), ArrayOf(args.inputs[1]).data,
                                output.get(), ArrayOf(args.inputs[2]).data, input.get(),
                                ArrayOf(args.inputs[0]).data, &kZero, input.get(),
                                ArrayOf(args.outputs[0]).data);
    }
    return TEMPER_VENDOR_CALL(api, cudnnPoolingForward, libraries->handles(args).cudnn,
                              pooling.get(), &kOne, input.get(), ArrayOf(args.inputs[0]).data,
                              &kZero, output.get(), ArrayOf(args.outputs[0]).data);
  });
}

}  // namespace

void RegisterPoolCudnn(Registry& registry) {
  AddGpuKernel(registry, kAveragePoolBackwardOp, "cudnn", PreparePool);
  for (const char* op : {"AveragePool", "GlobalAveragePool"})
    AddGpuKernel(registry, op, "cudnn", PreparePool);
}

}  // namespace temper
