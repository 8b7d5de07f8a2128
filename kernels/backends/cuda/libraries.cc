#include "kernels/backends/cuda/libraries.h"

#include <utility>

#include "runtime/base/process.h"

namespace temper {
namespace {

// Returns Unavailable if cuDNN refuses even a plain 3x3 convolution. If it does, its refusal of
// another convolution comes from the installation and not from the shape.
absl::Status RequireWorkingConvolution(const VendorApi& api, cudnnHandle_t handle) {
  const ConvProblem plainest = {.x = {1, 8, 8, 8},
                                .w = {8, 8, 3, 3},
                                .y = {1, 8, 6, 6},
                                .pads = {0, 0},
                                .strides = {1, 1},
                                .dilations = {1, 1}};
  absl::Status status = ConvPlan::Create(api, handle, plainest, SIZE_MAX).status();
  if (!absl::IsUnimplemented(status)) return status;
  return BrokenInstallation(
      absl::StrCat("cuDNN refuses even a plain 3x3 convolution: ", status.message()));
}

// Turns Unimplemented into Internal, for a call that has no fallback.
absl::Status RefusalAsFailure(const absl::Status& status) {
  return absl::IsUnimplemented(status) ? absl::InternalError(status.message()) : status;
}

}  // namespace

CudaLibraries::CudaLibraries(const VendorApi& api, Threading& threading)
    : api_(api),
      planner_monitor_(threading.NewMonitor()),
      cache_budget_(std::make_shared<CacheBudget>(threading, SIZE_MAX)) {}

absl::StatusOr<std::unique_ptr<GpuLibraries>> CudaLibraries::Create(
    const VendorApi& api, std::span<const GpuDriver::Stream> streams, Threading& threading) {
  std::unique_ptr<CudaLibraries> libraries(new CudaLibraries(api, threading));
  ABSL_RETURN_IF_ERROR(RefusalAsFailure(libraries->CreateHandles(streams)));
  return libraries;
}

absl::Status CudaLibraries::CreateHandles(std::span<const GpuDriver::Stream> streams) {
  const DeviceScope device(api_.device);
  ABSL_RETURN_IF_ERROR(device.status());
  ABSL_RETURN_IF_ERROR(TEMPER_VENDOR_CALL(api_, cudnnCreate, &planner_));
  for (const GpuDriver::Stream handle : streams) {
    auto* const stream = static_cast<cudaStream_t>(handle);
    auto& [cudnn, cublas] = handles_.emplace_back();
    ABSL_RETURN_IF_ERROR(TEMPER_VENDOR_CALL(api_, cudnnCreate, &cudnn));
    ABSL_RETURN_IF_ERROR(TEMPER_VENDOR_CALL(api_, cudnnSetStream, cudnn, stream));
    ABSL_RETURN_IF_ERROR(TEMPER_VENDOR_CALL(api_, cublasCreate_v2, &cublas));
    ABSL_RETURN_IF_ERROR(TEMPER_VENDOR_CALL(api_, cublasSetStream_v2, cublas, stream));
    // Otherwise partial sums may be rounded to the output's type.
    ABSL_RETURN_IF_ERROR(TEMPER_VENDOR_CALL(api_, cublasSetMathMode, cublas,
                                            CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
  }
  return absl::OkStatus();
}

// Errors are ignored: releasing fails after a device error, when the driver has freed everything
// anyway.
CudaLibraries::~CudaLibraries() {
  if (planner_ == nullptr) return;
  const DeviceScope device(api_.device);
  const VendorScope scope;
  for (const auto& [cudnn, cublas] : handles_) {
    if (cudnn != nullptr) api_.cudnnDestroy(cudnn);
    if (cublas != nullptr) api_.cublasDestroy_v2(cublas);
  }
  api_.cudnnDestroy(planner_);
}

void CudaLibraries::Abandon() {
  for (const auto& [cudnn, cublas] : std::exchange(handles_, {})) {
    KeepUntilProcessEnds(cudnn);
    KeepUntilProcessEnds(cublas);
  }
  KeepUntilProcessEnds(planner_);
  planner_ = nullptr;
}

absl::StatusOr<CudaLibraries*> CudaLibraries::For(const KernelRequest& request) {
  ABSL_RETURN_IF_ERROR(RequireGpuFloats(request));
  auto* const libraries = dynamic_cast<CudaLibraries*>(request.gpu->libraries());
  if (libraries == nullptr) return Unsupported("the GPU has no cuDNN or cuBLAS");
  return libraries;
}

absl::StatusOr<std::shared_ptr<const ConvPlan>> CudaLibraries::PlanFor(const ConvProblem& problem,
                                                                       size_t workspace_limit) {
  const auto make = [&](const auto& /*others*/) -> absl::StatusOr<std::shared_ptr<const ConvPlan>> {
    const MonitorLock lock(*planner_monitor_);
    const DeviceScope device(api_.device);
    ABSL_RETURN_IF_ERROR(device.status());
    auto plan = ConvPlan::Create(api_, planner_, problem, workspace_limit);
    if (absl::IsUnimplemented(plan.status()))
      ABSL_RETURN_IF_ERROR(RequireWorkingConvolution(api_, planner_));
    return plan;
  };
  return plans_->FindOrBuild(problem.Key(), make);
}

KernelOr CudaLibraries::MakeKernel(std::function<absl::Status(const LaunchArgs&)> body,
                                   KernelTraits traits) const {
  return SimpleKernel(
      [this, enqueue = std::move(body)](const LaunchArgs& args) -> absl::Status {
        const DeviceScope device(api_.device);
        ABSL_RETURN_IF_ERROR(device.status());
        absl::Status status = RefusalAsFailure(enqueue(args));
        if (status.ok()) return status;
        // Once earlier work on the GPU has failed, every call fails. So a harmless call tells
        // whether that is the cause.
        const absl::Status cause = args.queue->driver.Info().status();
        return cause.ok() ? status : InContext(cause, status.message());
      },
      std::move(traits));
}

absl::Status RequireVendorSum(int64_t terms, const Tuning& tuning) {
  const int64_t longest = tuning.longest_sum_of_products;
  return terms <= longest ? absl::OkStatus()
                          : Unsupported("a sum has more than ", longest, " terms");
}

}  // namespace temper
