#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <span>
#include <vector>

#include "runtime/serve/served_model.h"

namespace temper {

struct QueueLimits {
  int64_t max_waiting = 256;  // How many requests may wait for a run. At least 1.
  int64_t max_batch = 32;     // The most rows in a run of several requests. 1 means no batching.
  int concurrency = 1;        // How many runs may be in progress at once. At least 1.
};

// The requests for one model. A thread that is free takes the oldest, and with it every other that
// fits into the same batch. So no request waits for a batch to fill, and batches grow with the
// load. Thread-safe.
class RequestQueue {
 public:
  struct Counts {
    int64_t waiting = 0;
    int64_t runs = 0;
    int64_t batched_requests = 0;  // Those that have shared a run with others.
  };

  // Fails if a thread cannot be started.
  static absl::StatusOr<std::unique_ptr<RequestQueue>> Create(std::shared_ptr<Threading> threading,
                                                              const QueueLimits& limits);
  // No call of Infer may be in progress. It waits for the runs whose callers have given up.
  ~RequestQueue();

  // Runs `model` on inputs that match its ports, and returns the outputs. `deadline` is on the
  // thread seam's clock. Other requests cannot make it fail. Beside the errors of Session::Run:
  //   Unavailable       The queue is full.
  //   DeadlineExceeded  The deadline has passed.
  absl::StatusOr<std::vector<Tensor>> Infer(std::shared_ptr<const ServedModel> model,
                                            TensorMap inputs, absl::Duration deadline);

  Counts counts() const;

 private:
  class Pending;
  using Group = std::vector<std::shared_ptr<Pending>>;

  RequestQueue(std::shared_ptr<Threading> threading, const QueueLimits& limits);

  // Waits for a request, and returns it with those that may join it, or nothing at the end.
  Group TakeGroup();
  // Returns false if the requests must run one by one.
  bool RunTogether(const Group& group);
  // Returns the requests to the front of the queue, where each will be taken alone.
  void Separate(const Group& group);
  void RunAlone(Pending& request);
  void CountRun(int64_t batched_requests);

  const std::shared_ptr<Threading> threading_;
  const QueueLimits limits_;
  const std::unique_ptr<Monitor> monitor_ = threading_->NewMonitor();
  std::list<std::shared_ptr<Pending>> waiting_ ABSL_GUARDED_BY(*monitor_);
  Counts counts_ ABSL_GUARDED_BY(*monitor_);
  bool is_closed_ ABSL_GUARDED_BY(*monitor_) = false;
  std::vector<std::unique_ptr<Thread>> runners_;  // They come last, so that they are joined first.
};

}  // namespace temper
