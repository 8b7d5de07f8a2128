#pragma once

#include <memory>

#include "runtime/op/random_keys.h"
#include "runtime/op/weight.h"
#include "runtime/session/shared_environment.h"

namespace temper {

// What all the graphs and plans of one session are compiled with. Thread-safe.
struct Compilation {
  Compilation(std::shared_ptr<const SharedEnvironment> shared, KernelTier tier, size_t plans);

  Environment environment() const;

  // Returns whether the kernels can use the tensor where it lies: on the host, or on their own GPU
  // with the alignment that they need, which a view may lack.
  bool SuitsKernels(const Tensor& tensor) const;
  // Returns a copy that suits them. It lies on their GPU if `prefers_gpu` is set, they have one and
  // the type can lie there. Otherwise it lies in the host's pool.
  absl::StatusOr<Tensor> CopyForKernels(const Tensor& tensor, bool prefers_gpu) const;

  const std::shared_ptr<const SharedEnvironment> shared_environment;
  const KernelTier kernels;
  // Null if no kernel runs on a GPU, because the runtime has none or only reference kernels run.
  Gpu* const kernel_gpu;
  const size_t max_plans;  // For each segment.
  mutable WeightStore weights;
  std::unique_ptr<RandomKeys> random_keys;  // Null if random numbers are frozen.
};

}  // namespace temper
