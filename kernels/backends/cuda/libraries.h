#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernels/backends/cuda/vendor_api.h"
#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/common/long_sums.h"
#include "kernels/common/vendor_scope.h"
#include "runtime/plan/plan_cache.h"

namespace temper {

struct ConvAlgorithm {
  int number;  // In cuDNN's list for that direction.
  size_t workspace_bytes;
};

// cuDNN and cuBLAS on one GPU. A handle may be used by one thread at a time: those of a stream are
// used only while a kernel queues its work, and that for planning has a lock.
class CudaLibraries final : public GpuLibraries {
 public:
  struct Handles {
    cudnnHandle_t cudnn = nullptr;
    cublasHandle_t cublas = nullptr;
  };

  static absl::StatusOr<std::unique_ptr<GpuLibraries>> Create(
      const VendorApi& api, std::span<const GpuDriver::Stream> streams, Threading& threading);
  ~CudaLibraries() override;
  void Abandon() override;

  // Declines on a GPU without libraries, and as RequireGpuFloats does.
  static absl::StatusOr<CudaLibraries*> For(const KernelRequest& request);

  const VendorApi& api() const { return api_; }
  const Handles& handles(const LaunchArgs& args) const { return handles_[args.queue->stream]; }

  // Calls `choose` unless an answer for `problem` is among the recent ones.
  absl::StatusOr<ConvAlgorithm> Algorithm(
      std::string problem, absl::FunctionRef<absl::StatusOr<ConvAlgorithm>(cudnnHandle_t)> choose);

  // A kernel whose `body` calls the libraries, on their device. By then the plan is made and no
  // other kernel can take the node, so a refusal is an Internal error and never Unsupported.
  KernelOr MakeKernel(std::function<absl::Status(const LaunchArgs&)> body,
                      KernelTraits traits = {}) const;

 private:
  CudaLibraries(const VendorApi& api, Threading& threading);
  absl::Status CreateHandles(std::span<const GpuDriver::Stream> streams);

  const VendorApi api_;
  std::vector<Handles> handles_;
  const std::unique_ptr<Monitor> planner_monitor_;
  cudnnHandle_t planner_ = nullptr;
  RecentCache<ConvAlgorithm> algorithms_;
};

// The libraries add products in floats, in an order that they do not state. This declines a sum
// that is too long for that.
absl::Status RequireVendorSum(int64_t terms);

// The scaling factors of all three float types.
inline constexpr float kOne = 1;
inline constexpr float kZero = 0;

}  // namespace temper
