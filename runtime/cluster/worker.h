#pragma once

#include <memory>

#include "absl/functional/function_ref.h"

#include "runtime/base/threading.h"
#include "runtime/cluster/messages.h"

namespace temper {

// A worker's place in a run.
struct WorkerPlace {
  Threading& threading;
  Channel& server;
  ClusterOptions cluster;
  int rank = 0;
};

// Tells the server that a worker is alive, from a thread of its own, until it is destroyed. Start
// it before the worker reads its data, since that or a training step may take longer than the
// timeout.
class Heartbeat {
 public:
  static absl::StatusOr<std::unique_ptr<Heartbeat>> Start(const WorkerPlace& place);
  ~Heartbeat();

 private:
  explicit Heartbeat(const WorkerPlace& place) : place_(place) {}

  // Waits until the next beat is due. Returns false at the end.
  bool AwaitNextBeat();

  const WorkerPlace place_;
  const std::unique_ptr<Monitor> monitor_ = place_.threading.NewMonitor();
  bool has_ended_ ABSL_GUARDED_BY(*monitor_) = false;
  std::unique_ptr<Thread> thread_;  // It comes last, so that it is joined first.
};

// Computes updates for a ParameterServer until that ends the run, and returns how many. The server
// may start later, and may be replaced. `should_stop` is polled on this thread between calls.
// `trainer` must have been made as the server's was, but for its optimizer, which is never used.
//
//   Cancelled         `should_stop` returned true.
//   DeadlineExceeded  The server was out of reach for the cluster's `peer_timeout`.
//   Aborted           The run has failed elsewhere, or the server refuses this worker.
// An error of the trainer or of the examples is sent to the server too, where it ends the run.
absl::StatusOr<int64_t> RunWorker(const WorkerPlace& place, Trainer& trainer,
                                  const ExampleSource& examples,
                                  absl::FunctionRef<bool()> should_stop);

}  // namespace temper
