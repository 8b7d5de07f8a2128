#pragma once

#include <map>
#include <memory>

#include "runtime/session/inputs.h"
#include "runtime/session/runtime.h"
#include "runtime/train/optimizer.h"

namespace temper {

using GradientMap = std::map<std::string, Gradient, std::less<>>;

struct StoreOptions {
  OptimizerOptions optimizer;
  int workers = 1;
};

struct Pulled {
  int64_t round;  // How many have ended.
  TensorMap values;
};

// Parameters that data-parallel workers share. In each round every worker pushes once, and the last
// applies the mean, so the result does not depend on who came first. It has no thread of its own.
// It uses a runtime's memory, and lives on when that is closed. Thread-safe.
class ParameterStore {
 public:
  static absl::StatusOr<std::shared_ptr<ParameterStore>> Create(const Runtime& runtime,
                                                                const TensorMap& parameters,
                                                                const StoreOptions& options);

  // Copies the gradients, and returns the round that they count in, from 1. A parameter that no
  // worker lists stays as it is. A second push within a round is refused.
  absl::StatusOr<int64_t> Push(int worker, const GradientMap& gradients);

  // Waits until `round` has ended, and copies all parameters, or only the `rows` of those listed.
  // Inside a task it does not wait.
  absl::StatusOr<Pulled> Pull(int64_t round, const TensorMap& rows = {},
                              absl::Duration timeout = absl::InfiniteDuration());

  // Drops the open round. Pushes are then refused, and so are pulls that wait.
  void Finalize();

 private:
  ParameterStore(const Facilities& facilities, Optimizer optimizer, int workers);

  absl::StatusOr<TensorType> TypeOf(std::string_view name) const;
  absl::Status EndRound() ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);
  absl::StatusOr<TensorMap> CopyOut(const TensorMap& rows) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);

  const std::shared_ptr<Threading> threading_;
  const std::shared_ptr<Allocator> allocator_;
  const Optimizer optimizer_;
  const int workers_;
  const ForkCheck fork_;
  const std::unique_ptr<Monitor> monitor_;
  std::map<std::string, Parameter, std::less<>> parameters_;      // The lock guards their elements.
  std::map<int, GradientMap> pushed_ ABSL_GUARDED_BY(*monitor_);  // By worker.
  int64_t rounds_ ABSL_GUARDED_BY(*monitor_) = 0;
  bool finalized_ ABSL_GUARDED_BY(*monitor_) = false;
};

}  // namespace temper
