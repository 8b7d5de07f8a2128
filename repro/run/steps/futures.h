#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "repro/run/workload/step_context.h"

// Takes the steps of repro/case/steps/futures.h.
namespace temper {

// Each step that makes a future derives a handle from this, which knows how to check its outcome.
struct FutureHandle : Handle {
  explicit FutureHandle(Future<std::vector<Tensor>> outcome) : future(std::move(outcome)) {}
  // For work that has no value.
  explicit FutureHandle(const Completion& completion) : future(completion, nullptr) {}

  // Called by each wait that sees the work end with `status`. Returns the result, if there is one.
  virtual std::shared_ptr<Handle> CheckOutcome(const StepContext& wait, const absl::Status& status,
                                               bool is_first_wait) = 0;

  Future<std::vector<Tensor>> future;
  JobRecord* job = nullptr;                  // Null if the watch does not follow this work.
  std::optional<std::string> first_outcome;  // Guarded by the journal's lock.
};

// Waits for the future, checks its outcome and returns its result, if it has one.
std::shared_ptr<Handle> AwaitFuture(const StepContext& context, FutureHandle& handle,
                                    absl::Duration timeout = absl::InfiniteDuration());

HandleOr Take(const StepContext& context, const WaitStep& step);
HandleOr Take(const StepContext& context, const CancelStep& step);

}  // namespace temper
