#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/backends/cuda/conv_plan.h"
#include "kernels/backends/gpu/gpu_kernel.h"
#include "kernels/common/vendor_scope.h"
#include "runtime/base/recent_cache.h"

namespace temper {

// cuDNN and cuBLAS on one GPU. Only one thread at a time may use a handle. A stream's handles are
// used only while a kernel queues its work, and the handle for making plans has a lock.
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
  void SetTuning(const Tuning& tuning) override {
    plans_.emplace(cache_budget_, tuning.cudnn_algorithms);
  }

  // Returns the libraries of the request's GPU. Declines if it has none, and as RequireGpuFloats
  // does.
  static absl::StatusOr<CudaLibraries*> For(const KernelRequest& request);

  const VendorApi& api() const { return api_; }
  const Handles& handles(const LaunchArgs& args) const { return handles_[args.queue->stream]; }

  // Returns the plan for `problem`, which is cached. Declines if cuDNN has none that needs at most
  // `workspace_limit` bytes. That limit must be the same in every call.
  absl::StatusOr<std::shared_ptr<const ConvPlan>> PlanFor(const ConvProblem& problem,
                                                          size_t workspace_limit);

  // Returns a kernel that runs `body` on the libraries' device. At launch no other kernel can take
  // the node any more, so a refusal by the libraries becomes Internal rather than Unimplemented.
  KernelOr MakeKernel(std::function<absl::Status(const LaunchArgs&)> body,
                      KernelTraits traits = {}) const;

 private:
  CudaLibraries(const VendorApi& api, Threading& threading);
  absl::Status CreateHandles(std::span<const GpuDriver::Stream> streams);

  const VendorApi api_;
  std::vector<Handles> handles_;
  cudnnHandle_t planner_ = nullptr;
  const std::unique_ptr<Monitor> planner_monitor_;
  const std::shared_ptr<CacheBudget> cache_budget_;
  std::optional<RecentCache<ConvPlan>> plans_{std::in_place, cache_budget_, 0};
};

// The libraries add products in fp32, in an undocumented order. This declines a sum that is too
// long for that.
absl::Status RequireVendorSum(int64_t terms, const Tuning& tuning);

}  // namespace temper
