#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/failure.h"
#include "runtime/base/threading.h"
#include "runtime/cluster/messages.h"
#include "runtime/train/batcher.h"

namespace temper {

// Takes a trainer's training steps with workers in other processes. Each step is a round: the
// server divides the batch among the workers, each pulls the weights and pushes an update, and the
// server applies their mean. Workers keep nothing between rounds, so one that was restarted simply
// goes on, and the result does not depend on the order or the repetition of messages.
//
// Thread-safe. It must outlive the Listener that brings its requests.
class ParameterServer final : public Service {
 public:
  // Called on the update thread after each training step. False ends the run.
  using GoOn = std::function<bool(const StepResult&, const BatchSpan&)>;

  // `incarnation` must differ from that of any earlier server whose workers may still be running.
  ParameterServer(std::shared_ptr<Threading> threading, const ClusterOptions& options,
                  uint64_t incarnation);
  ~ParameterServer() override;

  Reply Answer(const Request& request, BodyReader read_body) override;

  // Starts the update thread, which takes the batches from the trainer's position on. Call it once.
  absl::Status Start(std::shared_ptr<Trainer> trainer, Batcher batches, GoOn go_on);
  // Returns whether the rounds have ended within `timeout`.
  bool AwaitEnd(absl::Duration timeout);
  // Drops the open round, and waits for the update thread. From then on the trainer and `go_on` are
  // not used. Returns the error that ended the rounds, or else `cause`, and the workers hear the
  // same. That is DeadlineExceeded if a worker was silent for too long, or the error of a worker or
  // of the trainer. One thread at a time may call it.
  absl::Status Finalize(const absl::Status& cause = absl::OkStatus());
  // Waits until the workers from `first_rank` on have heard of the end, or for `timeout`.
  void AwaitFarewells(int first_rank, absl::Duration timeout);

 private:
  // A worker's part in the open round.
  struct Share {
    std::string rows;
    double of_batch;
    std::optional<Update> update;
  };
  struct Peer {
    absl::Duration last_heard = -absl::InfiniteDuration();
    bool has_left = false;
  };

  Reply Pull(int rank);
  Reply Push(int rank, std::string_view round, BodyReader read_body);
  // Ends the run with `outcome`, unless it has ended.
  void End(const absl::Status& outcome);

  absl::Status RunRounds(Trainer& trainer, const Batcher& batches, const GoOn& go_on);
  absl::Status OpenRound(const Checkpoint& weights, std::span<const int64_t> rows);
  // Waits for every push and closes the round. Returns no shares if the run has ended meanwhile.
  absl::StatusOr<std::vector<Share>> AwaitPushes();

  const std::shared_ptr<Threading> threading_;
  const ClusterOptions options_;
  const uint64_t incarnation_;

  const std::unique_ptr<Monitor> monitor_ = threading_->NewMonitor();
  std::vector<Peer> peers_ ABSL_GUARDED_BY(*monitor_);
  // The open round: its name, its weights and, by rank, its shares. Those are empty between rounds.
  std::string round_ ABSL_GUARDED_BY(*monitor_);
  std::shared_ptr<const std::string> weights_ ABSL_GUARDED_BY(*monitor_);
  std::vector<Share> shares_ ABSL_GUARDED_BY(*monitor_);
  bool has_ended_ ABSL_GUARDED_BY(*monitor_) = false;
  Failure outcome_ ABSL_GUARDED_BY(*monitor_);

  std::unique_ptr<Thread> update_thread_;
};

}  // namespace temper
