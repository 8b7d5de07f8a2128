#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/time/time.h"

#include "runtime/base/status.h"
#include "runtime/session/session.h"
#include "runtime/train/optimizer.h"

namespace temper {

// Gradients by the names of their parameters.
using GradientMap = std::map<std::string, Gradient, std::less<>>;

struct StoreOptions {
  OptimizerOptions optimizer;
  // How many workers push in each round, 1 to 1,024.
  int workers = 1;
};

// What ParameterStore::Pull returns.
struct Pulled {
  // How many rounds had ended when the values were copied. It may be more than was asked for.
  int64_t round;
  // The caller's own copies, by name.
  TensorMap values;
};

// Weights that the workers of data-parallel training share within one process. Training goes in
// rounds. In each, every worker pushes its gradients once, and the last push applies their mean.
// The result does not depend on the order of the pushes. Each worker runs a loop like this:
//
//   for (int64_t round = 0; round < rounds;) {
//     ABSL_ASSIGN_OR_RETURN(Pulled weights, store->Pull(round));
//     Checkpoint current = {.progress = {.step = round}, .tensors = weights.values};
//     ABSL_RETURN_IF_ERROR(trainer->Adopt(current));
//     ABSL_ASSIGN_OR_RETURN(Update update, trainer->Compute(NextBatch(), worker));
//     ABSL_ASSIGN_OR_RETURN(round, store->Push(worker, update.gradients));
//   }
//
// All methods are thread-safe, and the store has no thread of its own. Its tensors count in the
// runtime's memory budget, but it goes on working after that runtime is closed or destroyed.
//
// Any call that returns a status may fail with ResourceExhausted, or in the child of a fork with
// FailedPrecondition and reasons::kForked. A call that fails changes nothing.
class ParameterStore {
 public:
  // Copies the initial `parameters`.
  //
  //   InvalidArgument  An option is out of range, or a tensor is absent.
  //   Unimplemented    A parameter is neither float nor double.
  static absl::StatusOr<std::shared_ptr<ParameterStore>> Create(const Runtime& runtime,
                                                                const TensorMap& parameters,
                                                                const StoreOptions& options);
  ~ParameterStore();

  // Copies the gradients of `worker`, and returns the number of the round in which they count, from
  // 1. It does not wait for the other workers. A parameter that this worker does not list counts as
  // a gradient of 0 in the mean, and one that no worker lists stays as it is.
  //
  //   InvalidArgument     `worker` is not within 0 to `workers` - 1, a name is no parameter's, or a
  //                       gradient does not fit its parameter.
  //   FailedPrecondition  With reasons::kAlreadyPushed: this worker has pushed in the open round.
  //                       With reasons::kClosed: the store is finalized.
  absl::StatusOr<int64_t> Push(int worker, const GradientMap& gradients);

  // Waits until `round` has ended, and returns the current values. Round 0 needs no wait.
  //
  // If `rows` is empty, the result has every parameter. Otherwise `rows` maps names to vectors of
  // indices, as in Gradient::rows, and the result has only those rows of those parameters.
  //
  //   InvalidArgument     A name is no parameter's, or its indices do not fit that parameter.
  //   DeadlineExceeded    The round has not ended after `timeout`.
  //   FailedPrecondition  With reasons::kClosed: the store was finalized before the round ended.
  //                       With reasons::kWaitInTask: the call would wait inside an engine's task.
  absl::StatusOr<Pulled> Pull(int64_t round, const TensorMap& rows = {},
                              absl::Duration timeout = absl::InfiniteDuration());

  // Drops the gradients of the open round, refuses later pushes, and ends the pulls that wait. The
  // values of the last complete round can still be pulled. A worker that gives up should call this,
  // or else the others wait for its push.
  void Finalize();

 private:
  class Core;

  explicit ParameterStore(std::unique_ptr<Core> core);

  const std::unique_ptr<Core> core_;
};

}  // namespace temper
