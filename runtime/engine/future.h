#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/time/time.h"

#include "runtime/base/failure.h"

namespace temper {

class Engine;
struct Job;

// The outcome of submitted work. Copies share it, and any thread may use them. Dropping it cancels
// nothing, unless it was the last owner of its runtime.
class Completion {
 public:
  // Work that was refused, or that needed no engine.
  explicit Completion(const absl::Status& status) : refusal_(status) {}

  bool ready() const;
  // Gives the same answer every time, once it is ready; by then the work no longer touches its
  // inputs. Until then it gives DeadlineExceeded after `timeout`, or inside a task, which may not
  // block, FailedPrecondition at once.
  absl::Status Wait(absl::Duration timeout = absl::InfiniteDuration()) const;
  // Unless it has completed or failed already, it will give Cancelled. A kernel that has started
  // runs to its end.
  void Cancel() const;
  // Its place in the engine's order, from 1. Refused work has 0.
  int64_t sequence() const;

 private:
  friend class Engine;

  Completion(std::shared_ptr<Engine> engine, std::shared_ptr<Job> job)
      : engine_(std::move(engine)), job_(std::move(job)) {}

  std::shared_ptr<Engine> engine_;
  std::shared_ptr<Job> job_;
  Failure refusal_;
};

// A completion with a value.
template <typename T>
class Future : public Completion {
 public:
  // `error` must not be OK.
  explicit Future(const absl::Status& error) : Completion(error) {}
  // The work stores the value before it succeeds.
  Future(Completion completion, std::shared_ptr<const T> value)
      : Completion(std::move(completion)), value_(std::move(value)) {}

  // Waits as Wait does, and copies the value. Copies of a tensor share their elements.
  absl::StatusOr<T> Get(absl::Duration timeout = absl::InfiniteDuration()) const {
    ABSL_RETURN_IF_ERROR(Wait(timeout));
    return *value_;
  }

 private:
  std::shared_ptr<const T> value_;
};

}  // namespace temper
